import { setTimeout as sleep } from 'node:timers/promises';
import { watchLoad } from './check-load.js';
import { checkLeftovers, checkReports } from './check-reports.js';
import { checkSecrets } from './check-secrets.js';
import { configurationsOf } from './configurations.js';
import { followDestination } from './destination.js';
import { dealFaults, type Fault } from './faults.js';
import type { Findings } from './findings.js';
import { keepJobsRunning } from './jobs.js';
import { changeOneObject, keepMaintaining } from './partitions.js';
import { type Random, seededRandom } from './random.js';
import { uncaught } from './sabotage.js';
import type { Defer } from './servers.js';
import { keepStoreBusy, readTruth } from './sources.js';
import { startTraffic } from './traffic.js';
import { PATIENCE_MS, repeat } from './waiting.js';
import { createWorld, type Setup } from './world.js';

export interface Campaign extends Setup {
  seed: number;
  faults: number;
}

/**
 * Runs rounds until enough faults have struck or a promise is broken, and returns the kind of each that struck.
 * With a sabotage there are no faults, and the rounds go on until it is caught.
 */
export async function runCampaign(root: string, campaign: Campaign, findings: Findings, defer: Defer) {
  const { seed, sabotage } = campaign;
  const world = await createWorld(root, campaign, findings, defer);
  const { sources } = world;
  if (campaign.staging === 'directory' && !world.disk)
    findings.print('The full disk is skipped, because a tmpfs cannot be mounted here.');
  const traffic = startTraffic(world, defer);
  defer(watchLoad(world));
  const destinations = configurationsOf(world, seed).map((one) => followDestination(world, one));
  // A directory is cheap to look at, so each report there is read the moment that its checksum appears.
  for (const { root, look } of destinations) if (!root.startsWith('s3:')) defer(repeat(250, look));

  const struck: string[] = [];
  let counting: Promise<void> | undefined;
  const giveUpAt = Date.now() + PATIENCE_MS;
  const goesOn = () =>
    sabotage.length > 0
      ? uncaught(sabotage, findings).length > 0 && Date.now() < giveUpAt
      : struck.length < campaign.faults && findings.violations.length === 0;

  for (let round = 1; goesOn(); round++) {
    findings.print(`Round ${round}`);
    const random = (purpose: string) => seededRandom(seed, `${purpose} ${round}`);
    const moves = random('moves');
    await changeOneObject(sources.partitioned, round);
    const partitioned = await readTruth([sources.partitioned], 'objects');
    const store = await keepStoreBusy(sources, () => moves.between(0, 2 ** 31), findings);
    const stopMaintaining = keepMaintaining(sources.partitioned, random('maintenance'), findings);
    const checkLists = sources.app.keepBusy(findings);
    const jobs = keepJobsRunning(world, destinations);

    if (sabotage.length === 0) {
      const faults = dealFaults({ world, store, jobs, traffic, destinations }, random('faults'));
      struck.push(
        ...(await strikeAll(faults.slice(0, campaign.faults - struck.length), random('pauses'), findings)),
      );
      findings.print('  The faults are mended');
      // The last events take some slices to settle, which they can do while the last jobs end.
      if (!goesOn()) counting = traffic.check();
      // At rest first, or the last jobs may chase moving chunks for minutes on a slow machine.
      await store.pause();
    }
    await jobs.finish();
    await Promise.all([store.pause(), stopMaintaining(), checkLists(jobs.reconciled)]);
    // A sabotaged product may never clear up, and nothing is gained by waiting for that.
    if (sabotage.length === 0) await checkLeftovers(world, destinations);
    checkReports(
      world,
      destinations,
      { media: store.truth, partitioned, listed: sources.listed },
      jobs.results,
    );
  }

  findings.print('Checking the counts, and searching for secrets');
  await (counting ?? traffic.check());
  if (sabotage.length === 0)
    await checkSecrets(
      world,
      destinations.map(({ root }) => root),
    );
  return struck;
}

/** Starts a fault every second or two, without waiting for the last to be mended. */
async function strikeAll(faults: Fault[], random: Random, findings: Findings) {
  const turns = new Map<unknown, Promise<void>>();
  for (const { kind, target, strike } of faults) {
    await sleep(random.between(500, 2500));
    const turn = Promise.resolve(turns.get(target)).then(async () => {
      findings.print(`  ${kind}`);
      await strike();
    });
    turns.set(target, turn);
  }
  await Promise.all(turns.values());
  return faults.map(({ kind }) => kind);
}
