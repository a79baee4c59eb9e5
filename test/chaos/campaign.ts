import { setTimeout as sleep } from 'node:timers/promises';
import { watchLoad } from './check-load.js';
import { checkReports, watchReports } from './check-reports.js';
import { checkSecrets } from './check-secrets.js';
import { dealFaults, type Fault } from './faults.js';
import type { Findings } from './findings.js';
import { keepJobsRunning } from './jobs.js';
import { type Random, seededRandom } from './random.js';
import type { Sabotage } from './sabotage.js';
import type { Defer } from './servers.js';
import { keepStoreBusy } from './sources.js';
import { startTraffic } from './traffic.js';
import { createWorld } from './world.js';

export interface Campaign {
  seed: number;
  faults: number;
  sabotage?: Sabotage;
}

/** Runs rounds until enough faults have struck or a promise is broken. Returns the kind of each that struck. */
export async function runCampaign(root: string, campaign: Campaign, findings: Findings, defer: Defer) {
  const world = await createWorld(root, findings, defer, campaign.sabotage);
  if (!world.disk) findings.print('The full disk is skipped, because a tmpfs cannot be mounted here.');
  const traffic = startTraffic(world, seededRandom(campaign.seed, 'traffic'), defer);
  defer(watchLoad(world));
  defer(watchReports(world));

  const struck: string[] = [];
  for (let round = 1; struck.length < campaign.faults && findings.violations.length === 0; round++) {
    findings.print(`Round ${round}`);
    const random = (purpose: string) => seededRandom(campaign.seed, `${purpose} ${round}`);
    const moves = random('moves');
    const store = await keepStoreBusy(world.sources, () => moves.between(0, 2 ** 31), findings);
    const jobs = keepJobsRunning(world, `round-${round}`, random('jobs'));
    const faults = dealFaults(world, store, jobs, random('faults')).slice(0, campaign.faults - struck.length);
    struck.push(...(await strikeAll(faults, random('pauses'), findings)));
    // At rest first, or the last jobs may chase moving chunks for minutes on a slow machine.
    await store.pause();
    await jobs.finish();
    await checkReports(world, jobs, store.truth);
  }
  await world.sources.app.check(findings);
  findings.print('Checking the counts, and searching for secrets');
  await traffic.check();
  await checkSecrets(world, traffic.errors);
  return struck;
}

/** Starts a fault every two seconds or so, without waiting for the last to be mended. */
async function strikeAll(faults: Fault[], random: Random, findings: Findings) {
  const struck: string[] = [];
  const turns = new Map<unknown, Promise<void>>();
  for (const { kind, target, strike } of faults) {
    await sleep(random.between(500, 3500));
    const turn = Promise.resolve(turns.get(target)).then(async () => {
      findings.print(`  ${kind}`);
      await strike();
      struck.push(kind);
    });
    turns.set(target, turn);
  }
  await Promise.all(turns.values());
  return struck;
}
