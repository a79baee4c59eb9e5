import { setTimeout as sleep } from 'node:timers/promises';
import type { Jobs } from './jobs.js';
import type { Random } from './random.js';
import type { Server } from './servers.js';
import type { BusyStore } from './sources.js';
import { PATIENCE_MS, persist } from './waiting.js';
import type { Worker } from './workers.js';
import type { World } from './world.js';

/** How long each cut after the first waits for a reply to break. */
const CUT_WAIT_MS = 10_000;

export interface Fault {
  kind: string;
  /** Faults overlap, but those with one target take turns. */
  target: unknown;
  /** Waits for something to hit, strikes, and mends what it broke. */
  strike(): Promise<unknown>;
}

/** One round's faults, in a random order. Those that cost the most processor time are the rarest. */
export function dealFaults(world: World, store: BusyStore, jobs: Jobs, random: Random): Fault[] {
  const { servers, disk, workers } = world;
  const { shardsA, shardsB } = servers;
  const times = (count: number, deal: () => Fault) => Array.from({ length: count }, deal);

  function onWorker(kind: string, strike: (worker: Worker) => Promise<void>): Fault {
    const worker = random.pick(workers);
    return { kind, target: worker, strike: () => strike(worker) };
  }

  const stop = (kind: string, signal: NodeJS.Signals) =>
    onWorker(kind, async (worker) => {
      await worker.stop(signal);
      await worker.start();
    });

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
    const job = random.pick(jobs.configurations);
    return { kind: `${how} a job`, target: jobs, strike: () => persist(() => jobs.end(job, how)) };
  }

  async function fillDisk() {
    jobs.setDiskFull(true);
    await disk?.fill();
    await sleep(3000);
    await disk?.free();
    jobs.setDiskFull(false);
  }

  return random.shuffle([
    ...times(3, () => stop('kill a worker', 'SIGKILL')),
    stop('drain a worker', 'SIGTERM'),
    // Long enough for its activities to be tried again, and for those that it holds to wake beside them.
    ...times(2, () => freeze('freeze a worker', random.between(6000, 10_000))),
    // Long enough for whole jobs to end meanwhile, and for the shards to give up on its transactions.
    freeze('freeze a worker for 30 s', 30_000),
    restart('Temporal', servers.temporal),
    restart('S3', servers.s3),
    ...times(2, () => restart('the reporting database', servers.reporting)),
    ...times(2, () => restart('memcached', servers.memcached)),
    ...times(3, () => restartShards(random.pick([shardsA, shardsB]))),
    ...[shardsA, shardsB].map((server) => cut('shards', server, 200_000)),
    cut('Temporal', servers.temporal, 20_000),
    cut('S3', servers.s3, 5000),
    cut('the reporting database', servers.reporting, 1500),
    cut('memcached', servers.memcached, 300),
    endJob('cancel'),
    endJob('terminate'),
    ...(disk ? [{ kind: 'fill the staging disk', target: disk, strike: fillDisk }] : []),
  ]);
}
