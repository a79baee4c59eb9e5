import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Client } from '@temporalio/client';
import { formatCount } from '../src/cli/common/terminal.js';
import { RING_POSITIONS, sliceOf } from '../src/counters/slices.js';
import { createPool, type Pool } from '../src/database/pool.js';
import { connectTemporal } from '../src/temporal/connect.js';
import { COUNTERS_QUEUE } from '../src/workflows/counters-protocol.js';
import type { AppOptions, AppResult } from './counters-app.js';
import { startCommand, startStatsd, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result, time } from './support/index.js';

const SLICE_SECONDS = 600;
const COLLECT_LIMIT_MS = 300_000;

type Load = Omit<AppOptions, 'library'>;
type Committed = Measured & { emulatedSeconds: number };

interface Measured extends AppResult {
  events: number;
  seconds: number;
}

const rate = ({ events, seconds }: Measured): number => events / seconds;
const nanoseconds = ({ events, processorSeconds }: Measured): number => (processorSeconds / events) * 1e9;
const rounded = (value: number): string => formatCount(Math.round(value));

export async function run(bench: Bench): Promise<void> {
  const scaled = (events: number): number => Math.ceil(events * bench.scale);
  const load = { events: scaled(20_000_000), seed: 1 };
  const statsd = await measureStatsd(bench, load);
  const memcached = await bench.memcached();
  // Its rate does not change with the length of the run, and the whole would take minutes.
  const increments = await runApps([
    { ...load, library: 'increments', events: scaled(1_000_000), port: memcached.port },
  ]);

  const databaseUrl = await useCounterServices(bench);
  const worker = await startCommand('worker', '--role', 'counters');
  const [client, pool] = [await connectTemporal(), createPool(databaseUrl)];
  const measure = (apps: Load[]): Promise<Committed> => measureStocktake(bench, client, pool, apps);
  const ours = await measure([load]);
  const distinct = await measure([{ events: scaled(1_000_000), shape: 'new users', seed: 1 }]);
  const many = await measure(
    [1, 2, 3, 4, 5].map((seed) => ({ events: scaled(1_000_000), clients: 10, seed })),
  );
  await Promise.all([worker.stop(), client.connection.close(), pool.end()]);

  const cost = nanoseconds(statsd) / nanoseconds(ours);
  const against = (measure: string, other: Measured, target: number): Result => ({
    measure,
    result: `${rounded(rate(ours))} against ${rounded(rate(other))}: ${(rate(ours) / rate(other)).toFixed(1)}x`,
    target: `${target}x`,
    met: rate(ours) >= target * rate(other),
  });
  const summary = ({ events, seconds, emulatedSeconds, longestPauseMs }: Committed): string =>
    `${formatCount(events)} in ${seconds.toFixed(1)} s, longest pause ${rounded(longestPauseMs)} ms` +
    (emulatedSeconds > 0 ? `, emulated Temporal busy ${emulatedSeconds.toFixed(1)} s` : '');
  printResults([
    {
      measure: "App's processor time an event, against hot-shots",
      result: `${rounded(nanoseconds(ours))} ns against ${rounded(nanoseconds(statsd))} ns: 1/${cost.toFixed(1)}`,
      target: '1/5',
      met: cost >= 5,
    },
    against('Events a second committed, against hot-shots to statsd', statsd, 2),
    against('The same against a memcached increment an event', increments, 10),
    {
      measure: 'Events that reached statsd',
      result: `${((100 * statsd.arrived) / statsd.events).toFixed(1)}%`,
    },
    {
      measure: "Longest pause of the app's event loop",
      result: `${ours.longestPauseMs.toFixed(1)} ms`,
      target: '20 ms',
      met: ours.longestPauseMs < 20,
    },
    { measure: 'Events committed, none lost: one app', result: summary(ours) },
    { measure: 'A new user in every event', result: summary(distinct) },
    { measure: '50 producers in 5 processes', result: summary(many) },
  ]);
}

/** From the first `log()` until the apps have closed their clients and `then` is done. */
export async function runApps(apps: AppOptions[], then?: () => Promise<void>): Promise<Measured> {
  const children = apps.map((app) =>
    fork(new URL('counters-app.ts', import.meta.url), [JSON.stringify(app)]),
  );
  const replies = (): Promise<AppResult[]> =>
    Promise.all(children.map(async (child) => (await once(child, 'message'))[0]));
  await replies();
  const { seconds, value: results } = await time(async () => {
    for (const child of children) child.send('go');
    const results = await replies();
    await then?.();
    return results;
  });
  return {
    seconds,
    events: apps.reduce((sum, { events }) => sum + events, 0),
    processorSeconds: results.reduce((sum, { processorSeconds }) => sum + processorSeconds, 0),
    peakBytes: Math.max(...results.map(({ peakBytes }) => peakBytes)),
    longestPauseMs: Math.max(...results.map(({ longestPauseMs }) => longestPauseMs)),
  };
}

/** Instead of waiting for the slice to end, runs what its schedule would, until the stored total is right. */
async function measureStocktake(bench: Bench, client: Client, pool: Pool, apps: Load[]): Promise<Committed> {
  const storedTotal = async (): Promise<number> => {
    const { rows } = await pool.query('SELECT sum(count) FROM stocktake.action_totals WHERE seconds = 86400');
    return Number(rows[0].sum);
  };
  const wanted = apps.reduce((sum, { events }) => sum + events, await storedTotal());
  const [startedAt, emulatedBefore] = [Date.now(), bench.emulatedSeconds()];
  const collect = async (): Promise<void> => {
    const deadline = Date.now() + COLLECT_LIMIT_MS;
    for (let total = await storedTotal(); total !== wanted; total = await storedTotal()) {
      if (total > wanted || Date.now() > deadline)
        throw new Error(`${total} events are stored, not ${wanted}.`);
      const slices = new Set([startedAt, Date.now()].map((moment) => sliceOf(moment, SLICE_SECONDS)));
      for (const slice of slices) {
        await client.workflow.execute('collectSlice', {
          workflowId: 'bench/collect',
          taskQueue: COUNTERS_QUEUE,
          args: [(slice / 1000 / SLICE_SECONDS) % RING_POSITIONS, SLICE_SECONDS],
        });
      }
    }
  };
  const measured = await runApps(
    apps.map((app) => ({ ...app, library: 'stocktake' })),
    collect,
  );
  return { ...measured, emulatedSeconds: bench.emulatedSeconds() - emulatedBefore };
}

/** The clock stops when the app has sent everything: statsd never flushes here, and stores nothing. */
async function measureStatsd(bench: Bench, load: Load): Promise<Measured & { arrived: number }> {
  const { port, linesReceived, stop } = await startStatsd(bench);
  const measured = await runApps([{ ...load, library: 'hotShots', port }]);
  return { ...measured, arrived: await linesReceived().finally(stop) };
}
