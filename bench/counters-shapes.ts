// What each way in and out costs for events that nothing was tuned to, at one size and at ten times that.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../src/cli/common/terminal.js';
import { type Batch, emptyCounts, encodeBodies } from '../src/counters/batch.js';
import { commitBatches } from '../src/counters/database/commit.js';
import { findRing, openCounters } from '../src/counters/database/counters.js';
import { packParcel } from '../src/counters/parcel.js';
import { queryCounts } from '../src/counters/query/counts.js';
import type { CountsQuery } from '../src/counters/query/types.js';
import { writeToSlice } from '../src/counters/ring/ring.js';
import { sliceOf } from '../src/counters/slices.js';
import { transact } from '../src/database/pool.js';
import { ensureDatabase } from '../src/local/index.js';
import { connectTemporal } from '../src/temporal/connect.js';
import { publishPolicy } from '../src/temporal/policy.js';
import { SHAPES, type Shape, type ShapeName, writeLog } from './counters-events.js';
import { type Cost, SENDERS } from './counters-senders.js';
import { useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result, STOCKTAKE, time, timeCommand } from './support/index.js';

type Costs = Record<string, Cost>;

/** Another release's can stand in for these. */
export const CURRENT = { openCounters, queryCounts, commitBatches };

const SLICE_SECONDS = 600;
const SIZES: [ShapeName, number][] = [
  ['new users', 100_000],
  ['new actions', 30_000],
  ['long actions', 5000],
];
/** What the dashboard's first page asks, all at once. */
export const PAGE: CountsQuery[] = [
  { by: 'user', top: 10 },
  {},
  { every: 'hour' },
  { every: 'hour', by: 'action', top: 40 },
  { by: 'action', top: 10 },
];

export async function run(bench: Bench): Promise<void> {
  const url = await useCounterServices(bench, { max_wal_size: '4GB' });
  const client = await connectTemporal();
  await publishPolicy(client, { sliceSeconds: SLICE_SECONDS, users: [], actions: [] });
  await client.connection.close();
  let databases = 0;
  const newDatabase = (): Promise<string> => ensureDatabase(url, `shape${++databases}`);
  const results: Result[] = [];

  async function compare(
    name: string,
    size: number,
    measure: (events: number) => Promise<Costs>,
  ): Promise<void> {
    const events = Math.ceil(size * bench.scale);
    const [small, large] = [await measure(events), await measure(10 * events)];
    const show = ({ seconds, peakBytes }: Cost): string =>
      `${seconds.toFixed(2)} s${peakBytes ? ` in ${prettyBytes(peakBytes)}` : ''}`;
    for (const [step, cost] of Object.entries(small))
      results.push({
        measure: `${formatCount(events)} ${name}: ${step}`,
        result: `${show(cost)}; ten times as many, ${show(large[step] as Cost)}`,
      });
  }

  for (const [name, size] of SIZES) {
    await compare(name, size, async (events) => {
      const costs: Costs = {};
      for (const [way, send] of Object.entries(SENDERS)) costs[way] = await send(name, events);
      return {
        ...costs,
        ...(await importLog(bench, await newDatabase(), SHAPES[name], events)),
        ...(await queryAndCommit(await newDatabase(), fullBatches(SHAPES[name], events), events, 5)),
      };
    });
  }
  await compare('usual rows', 200_000, async (rows) =>
    importLog(bench, await newDatabase(), SHAPES.usual, rows),
  );
  await compare('batches of one event', 20_000, async (events) =>
    queryAndCommit(await newDatabase(), tinyBatches(events), events, 50),
  );
  printResults(results);
}

/** The whole command, on a CSV file with five rows a second. */
async function importLog(bench: Bench, databaseUrl: string, shape: Shape, rows: number): Promise<Costs> {
  const path = join(bench.tempDir(), 'log.csv');
  await writeLog(path, rows, shape, (index) => 1.7e12 + index * 200);
  const { stdout, ...cost } = await timeCommand([...STOCKTAKE, 'counters', 'import', path, '--json'], {
    env: { STOCKTAKE_DATABASE_URL: databaseUrl },
  });
  await rm(path);
  checkCount(JSON.parse(stdout)[0].events, rows);
  return { import: cost };
}

export function fullBatches(shape: Shape, events: number): Batch[] {
  const counts = emptyCounts();
  const slice = sliceOf(Date.now(), SLICE_SECONDS);
  for (let index = 0; index < events; index++) {
    const { user, action } = shape(index);
    counts.tally.add(slice, user, action, 1);
  }
  return Array.from(encodeBodies(counts), ({ body }, sequence) => ({ producer: 'app', sequence, body }));
}

/** As the server makes of requests that each have one event and an idempotency key. */
function tinyBatches(events: number): Batch[] {
  return Array.from({ length: events }, (_, index) => {
    const counts = emptyCounts();
    counts.events.push({ ...SHAPES.usual(), time: Date.now(), count: 1, detail: undefined });
    return [...encodeBodies(counts)].map(({ body }) => ({ producer: `key:${index}`, sequence: 0, body }));
  }).flat();
}

/** Puts the batches in the ring as intake would, and then asks for them and commits them in this process. */
export async function queryAndCommit(
  databaseUrl: string,
  batches: Batch[],
  events: number,
  batchesAParcel: number,
  { openCounters, queryCounts, commitBatches } = CURRENT,
): Promise<Costs> {
  const memcached = process.env.STOCKTAKE_MEMCACHED;
  const counters = await openCounters({ databaseUrl, memcached, sliceSeconds: SLICE_SECONDS });
  const ring = await transact(counters.pool, 'read', (transaction) => findRing(counters, transaction));
  const parcels = [];
  for (let from = 0; from < batches.length; from += batchesAParcel)
    parcels.push(await packParcel(batches.slice(from, from + batchesAParcel)));
  await writeToSlice(ring, sliceOf(Date.now(), SLICE_SECONDS), parcels);

  const total = async (): Promise<void> => checkCount((await queryCounts(counters))[0]?.count, events);
  const costs = {
    'first live query': await time(total),
    "then a page's five": await time(() => Promise.all(PAGE.map((query) => queryCounts(counters, query)))),
    commit: await time(() => commitBatches(counters.pool, batches, SLICE_SECONDS)),
  };
  await total();
  await counters.pool.end();
  return costs;
}

function checkCount(count: number | undefined, wanted: number): void {
  if (count !== wanted) throw new Error(`${count} events were counted, not ${wanted}.`);
}
