// Every command, endpoint and library call that answers a question about a bucket, on a tiny one and on a large one.
// The keys are real file names, in deep and uneven folders. A stand-in holds them, and answers at once.
import assert from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount, printTable } from '../src/cli/common/terminal.js';
import { openReport } from '../src/client/library.js';
import { byteOrder, startStandIn } from '../test/support/s3-stand-in.js';
import { sql } from '../test/support/sharded-layout.js';
import { COLD_DAYS, commandLines, endpoints, libraryCalls, type Subject } from './answers-list.js';
import { startStoreServer } from './inventory-store.js';
import { realNames } from './s3-listing-names.js';
import { startServe } from './support/commands.js';
import { type Bench, STOCKTAKE, time, timeCommand } from './support/index.js';

const TINY = 20;
const LARGE = 1_000_000;
/** Between the two reports, one key in this many is renamed. The table keeps the old names. */
const RENAME_EVERY = 100;

type Timings = Map<string, { seconds: number; peakBytes?: number }>;

export async function run(bench: Bench): Promise<void> {
  const [{ url }, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  const sources = { rows: { url, objects: 'SELECT * FROM files' } };
  const config = join(bench.tempDir(), 'stocktake.yaml');
  writeFileSync(config, JSON.stringify({ sources }));
  Object.assign(process.env, { TEMPORAL_ADDRESS: temporal.address, STOCKTAKE_CONFIG: config });

  const objects = Math.round(LARGE * bench.scale);
  const [tiny, large] = [await measureAll(bench, url, TINY), await measureAll(bench, url, objects)];
  const ms = (seconds = 0): number => Math.round(seconds * 1000);
  printTable(
    ['In ms', `${TINY} objects`, `${formatCount(objects)} objects`, 'Their peak, in MB'],
    [...large].map(([name, { seconds, peakBytes }]) => [
      name,
      ms(tiny.get(name)?.seconds),
      ms(seconds),
      peakBytes && Math.round(peakBytes / 1e6),
    ]),
  );
}

async function measureAll(bench: Bench, url: string, objects: number): Promise<Timings> {
  const timings: Timings = new Map();
  async function command(name: string, ...args: string[]): Promise<string> {
    const timed = await timeCommand([...STOCKTAKE, ...name.replace(/,.*/, '').split(' '), ...args]);
    timings.set(name, timed);
    return timed.stdout;
  }

  const names = realNames(objects);
  const keys = Array.from(names, (_, at) => names.at(at) as string);
  const to = bench.tempDir();
  const subject: Subject = {
    reports: join(to, 'bucket/default'),
    lists: join(to, 'rows/default'),
    log: join(to, 'reads.jsonl'),
    output: join(to, 'keys.txt'),
    folder: /^([^/]*\/){0,4}/.exec(keys[objects >> 1] ?? '')?.[0] ?? '',
  };
  const store = await startStandIn({ keys });
  Object.assign(process.env, store.env);
  try {
    await command('inventory run', 's3://bucket', '--to', to);
    await copyToTable(url, subject.reports);
    writeLog(subject.log, keys);
    for (let at = 0; at < objects; at += RENAME_EVERY) keys[at] += '.new';
    keys.sort(byteOrder);
    await command('inventory run, again', 's3://bucket', '--to', to);

    const sides = ['--source', 'rows', '--bucket', 'rows', '--with', 's3://bucket'];
    const { run, orphans, missing } = JSON.parse(await command('reconcile', ...sides, '--to', to, '--json'));
    const renamed = Math.ceil(objects / RENAME_EVERY);
    assert.deepEqual([orphans.objects, missing.objects], [renamed, renamed]);
    for (const line of commandLines(subject)) await command(...line);
    await measureEndpoints(timings, endpoints(subject, run));
    for (const [name, call] of libraryCalls(subject)) timings.set(name, await time(async () => call()));
  } finally {
    store.stop();
  }
  return timings;
}

/** Each is asked once, since the server keeps its answers. */
async function measureEndpoints(timings: Timings, questions: ReturnType<typeof endpoints>): Promise<void> {
  const server = await startServe();
  async function ask(path: string): Promise<void> {
    const response = await fetch(server.url + path);
    const body = await response.text();
    assert(response.ok, `${path}: ${body}`);
    if (response.status === 202) await ask(path);
  }
  try {
    for (const [name, query] of questions) {
      const path = `${name.replace(/,.*/, '')}?${new URLSearchParams({ bucket: 'bucket', ...query })}`;
      timings.set(name, await time(() => ask(path)));
    }
  } finally {
    await server.stop();
  }
}

/** The stand-in gives an object its size by its position, which renaming may shift. So the rows have none. */
async function copyToTable(url: string, reports: string): Promise<void> {
  await sql(url, 'DROP TABLE IF EXISTS files; CREATE TABLE files (key text, last_modified_date timestamptz)');
  await (await openReport(reports)).queryInBatches('SELECT key FROM inventory', async (_, rows) => {
    await sql(url, "INSERT INTO files SELECT unnest($1::text[]), '2024-01-01'", [rows.flat()]);
  });
  await sql(url, 'CREATE INDEX ON files (key); ANALYZE files');
}

/** Reads of every third key, at even steps through the days before now. */
function writeLog(path: string, keys: string[]): void {
  const lines = Math.max(1000, keys.length / 2);
  const step = ((COLD_DAYS + 1) * 86_400_000) / lines;
  const now = Date.now();
  const line = (_: unknown, at: number): string =>
    `${JSON.stringify({ time: new Date(now - at * step), key: keys[(3 * at) % keys.length] })}\n`;
  writeFileSync(path, Array.from({ length: lines }, line).join(''));
}
