import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from './clock.js';
import type { Destination } from './destination.js';
import type { Jobs } from './jobs.js';
import type { Random } from './random.js';
import type { Server } from './servers.js';
import type { BusyStore } from './sources.js';
import type { Traffic } from './traffic.js';
import { PATIENCE_MS, persist } from './waiting.js';
import type { Worker } from './workers.js';
import type { World } from './world.js';

/** How long each cut after the first waits for a reply to break. */
const CUT_WAIT_MS = 5000;
const MINUTE_MS = 60_000;
/** Requests to S3 by which a worker shows that it is part way through a step. */
const STORING_AN_INDEX = ['totals', 'details', 'json'].map(
  (file) => `PUT \\S*/\\.folder-index/\\S*\\.${file}`,
);
const REMOVING_A_REPORT = ['checksum', '(gz|parquet)', 'txt'].map((file) => `DELETE /reports-\\S*\\.${file}`);

export interface Targets {
  world: World;
  store: BusyStore;
  jobs: Jobs;
  traffic: Traffic;
  destinations: Destination[];
}

export interface Fault {
  kind: string;
  /** Faults overlap, but those with one target take turns. */
  target: unknown;
  /** Waits for something to hit, strikes, and mends what it broke. */
  strike(): Promise<unknown>;
}

/** One round's faults, in a random order. Those that cost the most processor time are the rarest. */
export function dealFaults({ world, store, jobs, traffic, destinations }: Targets, random: Random): Fault[] {
  const { servers, disk, workers } = world;
  const { shardsA, shardsB } = servers;
  const times = (count: number, deal: () => Fault) => Array.from({ length: count }, deal);

  function onWorker(kind: string, strike: (worker: Worker) => Promise<void>): Fault {
    const worker = random.pick(workers);
    return {
      kind,
      target: worker,
      strike: async () => {
        await worker.untilUp();
        await strike(worker);
      },
    };
  }

  const stop = (kind: string, signal: NodeJS.Signals) => onWorker(kind, (worker) => worker.restart(signal));

  /** A step that takes milliseconds would hardly ever be hit by chance. */
  function killAt(step: string, requests: string[]): Fault {
    const request = new RegExp(`^${random.pick(requests)}.* app/(?<name>\\S+)`, 's');
    async function strike() {
      let restarted: Promise<void> | undefined;
      function watch(sent: string) {
        const name = request.exec(sent)?.groups?.name;
        restarted ??= workers.find((worker) => worker.name === name && worker.isUp())?.restart('SIGKILL');
      }
      servers.s3.proxy.watchers.add(watch);
      await persist(async () => assert(restarted, `No worker was seen ${step}`));
      servers.s3.proxy.watchers.delete(watch);
      // What it left is there only until the step is tried again.
      await Promise.all([restarted, ...destinations.map(({ look }) => look())]);
    }
    return { kind: `kill a worker ${step}`, target: step, strike };
  }

  function setClock(whose: string, clock: Clock, minutes: number[]): Fault {
    const fastMs = random.pick([-1, 1]) * random.pick(minutes) * MINUTE_MS;
    const forMs = random.pick([1000, 5000, 12_000]);
    async function strike() {
      clock.set(fastMs);
      await sleep(forMs);
      clock.set();
    }
    return { kind: `set the clock of ${whose} wrong`, target: clock, strike };
  }

  const freeze = (kind: string, ms: number) =>
    onWorker(kind, async (worker) => {
      worker.signal('SIGSTOP');
      await sleep(ms);
      worker.signal('SIGCONT');
    });

  function restart(name: string, server: Server): Fault {
    const downMs = random.between(0, 3000);
    const strike = async () => {
      await server.crash();
      await sleep(downMs);
      await server.start();
    };
    return { kind: `restart ${name}`, target: server, strike };
  }

  function restartShards(server: Server): Fault {
    const fault = restart('shards', server);
    return { ...fault, target: store, strike: () => store.pause().then(fault.strike).then(store.resume) };
  }

  /** Three cuts in a row, each within `bytes` of replies. */
  function cut(name: string, { proxy }: Server, bytes: number): Fault {
    const distances = [1, 2, 3].map(() => random.between(1, bytes));
    async function strike() {
      let cuts = 0;
      for (const distance of distances) {
        if (!(await proxy.cutAfter(distance, cuts === 0 ? PATIENCE_MS : CUT_WAIT_MS))) break;
        cuts++;
      }
      world.findings.count('connections cut', cuts);
      if (cuts === 0) world.findings.violate('progress', `Nothing is being asked of ${name}.`);
    }
    return { kind: `cut replies of ${name}`, target: proxy, strike };
  }

  function endJob(how: 'cancel' | 'terminate'): Fault {
    const id = random.pick(jobs.ids);
    return { kind: `${how} a job`, target: jobs, strike: () => persist(() => jobs.end(id, how)) };
  }

  async function fillDisk() {
    jobs.setDiskFull(true);
    await disk?.fill();
    await sleep(3000);
    await disk?.free();
    jobs.setDiskFull(false);
  }

  const brief = [
    ...times(4, () => stop('kill a worker', 'SIGKILL')),
    stop('drain a worker', 'SIGTERM'),
    // Long enough for its activities to be tried again, and for those that it holds to wake beside them.
    ...times(3, () => freeze('freeze a worker', random.between(6000, 10_000))),
    ...times(2, () => restart('Temporal', servers.temporal)),
    ...times(2, () => restart('S3', servers.s3)),
    ...times(3, () => restart('the reporting database', servers.reporting)),
    ...times(3, () => restart('memcached', servers.memcached)),
    ...times(5, () => restartShards(random.pick([shardsA, shardsB]))),
    ...[shardsA, shardsB, shardsA, shardsB].map((server) => cut('shards', server, 200_000)),
    ...times(2, () => cut('Temporal', servers.temporal, 20_000)),
    ...times(3, () => cut('S3', servers.s3, 5000)),
    ...times(2, () => cut('the reporting database', servers.reporting, 1500)),
    ...times(2, () => cut('memcached', servers.memcached, 300)),
    ...times(2, () => endJob('cancel')),
    ...times(2, () => endJob('terminate')),
    // An hour, a day and a year. S3 refuses a client whose clock is 15 minutes out, so a worker's is wrong by less.
    ...times(3, () => setClock('an app', random.pick(traffic.clocks), [60, 1440, 525_600])),
    ...times(2, () => setClock('a worker', random.pick(workers).clock, [1, 10])),
    ...times(2, () =>
      disk
        ? { kind: 'fill the staging disk', target: disk, strike: fillDisk }
        : cut('S3', servers.s3, 50_000),
    ),
  ];
  const lasting = [
    killAt('storing an index', STORING_AN_INDEX),
    killAt('removing a report', REMOVING_A_REPORT),
    // Long enough for whole jobs to end meanwhile, and for the shards to give up on its transactions.
    freeze('freeze a worker for 30 s', 30_000),
  ];
  // Those that last begin in the first half, so that the round seldom waits for one alone.
  const faults = random.shuffle(brief);
  for (const fault of lasting) faults.splice(random.between(0, brief.length >> 1), 0, fault);
  return faults;
}
