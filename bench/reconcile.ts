import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { formatCount } from '../src/cli/common/terminal.js';
import type { S3Env } from '../src/local/index.js';
import { sql } from '../test/support/sharded-layout.js';
import { ensureTool } from '../test/support/tools.js';
import { flushToDisk, startStoreServer, timeInventory } from './inventory-store.js';
import { createTable, faultsOf } from './reconcile-data.js';
import { baselineSeconds, listWithRclone, rcloneOptions, withStore } from './s3-listing.js';
import { type Bench, printResults, type Result, STOCKTAKE, timeCommand } from './support/index.js';

const OBJECTS = 5_000_000;
const MOST_BYTES = 1.5e9;

type Counts = Partial<ReturnType<typeof faultsOf>>;

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(OBJECTS * bench.scale);
  const [{ url, env }, rclone, psql] = await Promise.all([
    createRows(bench, objects),
    ensureTool('rclone'),
    ensureTool('psql'),
  ]);

  const { value } = await withStore('uploads', objects, objects, async (store) => {
    const both = { ...env, ...store };
    // As the job's own two are made. The first run also warms Temporal up, so it is not counted.
    const inventory = (...args: string[]) =>
      timeInventory(bench, [...args, '--format', 'parquet', '--fields', 'Size,LastModifiedDate,ETag'], both);
    await inventory('s3://bucket/000');
    const alone = (await inventory('s3://bucket')).seconds + (await inventory('rows')).seconds;
    const table = await timeReconcile(bench, ['--source', 'rows'], both, faultsOf(objects));
    const renamed = Math.floor(objects / 2000);
    const copy = await withStore('bad copy', objects, objects, ({ AWS_ENDPOINT_URL }) =>
      timeReconcile(bench, ['--source', 's3://bucket', '--source-endpoint', AWS_ENDPOINT_URL], both, {
        orphans: renamed,
        missing: renamed,
      }),
    );
    return { alone, table, buckets: copy.value };
  });
  const { alone, table, buckets } = value;

  const byHand =
    (await baselineSeconds('uploads', objects, (store) => listWithRclone(rclone, store))) +
    (await timeSortAndComm(bench, psql, url));
  const check = await baselineSeconds('uploads', objects, (store) => checkWithRclone(rclone, store, objects));

  const ratio = (measure: string, ours: number, theirs: number, least: number): Result => ({
    measure,
    result: `${(theirs / ours).toFixed(1)}x (${ours.toFixed(1)} s against ${theirs.toFixed(0)} s)`,
    target: `at least ${least}x`,
    met: theirs / ours >= least,
  });
  console.log(
    `${formatCount(objects)} objects. rclone's times are computed from its pace over its first pages.\n`,
  );
  printResults([
    ratio('Against rclone lsf, psql, sort and comm', table.seconds, byHand, 8),
    ratio('Bucket against bucket, against rclone check', buckets.seconds, check, 5),
    {
      measure: 'Against its two inventories alone',
      result: `${(table.seconds / alone).toFixed(2)}x (${table.seconds.toFixed(1)} s against ${alone.toFixed(1)} s)`,
      target: 'at most 1.5x',
      met: table.seconds <= 1.5 * alone,
    },
    memory('Peak memory, table', table),
    memory('Peak memory, two buckets', buckets),
  ]);
}

export async function runHalfOrphaned(bench: Bench): Promise<void> {
  const objects = Math.round(OBJECTS * bench.scale);
  await measureMemory(bench, objects, 2, { orphans: Math.floor(objects / 2), missing: 0 });
}

export async function runLarge(bench: Bench): Promise<void> {
  const objects = Math.round(10 * OBJECTS * bench.scale);
  await measureMemory(bench, objects, 1, faultsOf(objects));
}

async function measureMemory(bench: Bench, objects: number, every: number, expected: Counts): Promise<void> {
  const { env } = await createRows(bench, objects, every);
  const { value } = await withStore('uploads', objects, objects, (store) =>
    timeReconcile(bench, ['--source', 'rows'], { ...env, ...store }, expected),
  );
  printResults([
    memory(
      `Peak memory, ${formatCount(expected.orphans ?? 0)} orphans among ${formatCount(objects)} objects`,
      value,
    ),
  ]);
}

function memory(measure: string, { peakBytes, seconds }: { peakBytes: number; seconds: number }): Result {
  const result = `${Math.round(peakBytes / 1e6)} MB, in ${seconds.toFixed(1)} s`;
  return { measure, result, target: 'under 1,500 MB', met: peakBytes < MOST_BYTES };
}

/** The source `rows`, and a Temporal server. */
async function createRows(
  bench: Bench,
  objects: number,
  every = 1,
): Promise<{ url: string; env: Record<string, string> }> {
  const [{ url }, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  console.error(`Building a table of ${formatCount(Math.ceil(objects / every))} rows...`);
  await sql(url, `${createTable('files', objects, every)}; CREATE INDEX ON files (key)`);
  await sql(url, 'VACUUM (ANALYZE, FREEZE) files');
  await flushToDisk(url);
  const config = join(bench.tempDir(), 'stocktake.yaml');
  writeFileSync(config, JSON.stringify({ sources: { rows: { url, objects: 'TABLE files' } } }));
  return { url, env: { STOCKTAKE_CONFIG: config, TEMPORAL_ADDRESS: temporal.address } };
}

async function timeReconcile(bench: Bench, args: string[], env: Record<string, string>, expected: Counts) {
  const command = [
    ...STOCKTAKE,
    'reconcile',
    '--with',
    's3://bucket',
    '--json',
    '--to',
    bench.tempDir(),
    ...args,
  ];
  const timed = await timeCommand(command, { env });
  const result = JSON.parse(timed.stdout);
  for (const [list, count] of Object.entries(expected))
    if (result[list].objects !== count) throw new Error(`${result[list].objects} are ${list}, not ${count}.`);
  console.error(
    `reconcile ${args[1]}: ${timed.seconds.toFixed(1)} s, ${Math.round(timed.peakBytes / 1e6)} MB`,
  );
  return timed;
}

/** The rest of the script that people write. It compares only keys, and takes rclone's output to be sorted already. */
async function timeSortAndComm(bench: Bench, psql: string, url: string): Promise<number> {
  const shell = (script: string) =>
    timeCommand(['bash', '-eo', 'pipefail', '-c', script], {
      cwd: bench.tempDir(),
      env: { PSQL: psql, URL: url, LISTED: listed, LC_ALL: 'C' },
    });
  const listed = join(bench.tempDir(), 'listed');
  await shell(
    `"$PSQL" -X "$URL" -c "COPY (SELECT left(key, -3) || 'jpg' FROM files) TO STDOUT" | sort > "$LISTED"`,
  );
  return (
    await shell(
      `"$PSQL" -X "$URL" -c 'COPY (SELECT key FROM files) TO STDOUT' | sort | comm -3 - "$LISTED" > faults`,
    )
  ).seconds;
}

/** It lists both buckets at once, so the pace of one is that of both. */
function checkWithRclone(rclone: string, store: S3Env, objects: number): Promise<unknown> {
  return baselineSeconds('uploads', objects, ({ AWS_ENDPOINT_URL }) =>
    execa(
      rclone,
      ['check', ...rcloneOptions(store), ':s3:bucket', `:s3,endpoint='${AWS_ENDPOINT_URL}':bucket`],
      { env: store },
    ),
  );
}
