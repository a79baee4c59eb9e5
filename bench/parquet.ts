// A Parquet inventory against the two things that an operator would do without Stocktake.

import assert from 'node:assert';
import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../src/cli/common/terminal.js';
import {
  BUCKET,
  buildStore,
  DEFAULT_COLUMNS,
  describeRun,
  startStoreServer,
  timeCopy,
  timeInventory,
} from './inventory-store.js';
import { duckdbCommand } from './support/duckdb.js';
import { type Bench, printResults, timeCommand } from './support/index.js';

const COLUMN_TYPES = `{bucket: 'VARCHAR', key: 'VARCHAR', size: 'BIGINT', last_modified_date: 'TIMESTAMPTZ',
  e_tag: 'VARCHAR', storage_class: 'VARCHAR'}`;

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(10_000_000 * bench.scale);
  const [server, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  const store = await buildStore(server, objects);
  const inventory = (...args: string[]) =>
    timeInventory(bench, ['--source', store.url, '--bucket', BUCKET, '--format', 'parquet', ...args], {
      TEMPORAL_ADDRESS: temporal.address,
    });

  // This first run also warms the caches of PostgreSQL and Temporal.
  const widest = await inventory('--fields', 'all', '--versions', 'all', '--concurrency', '4');
  const ours = await inventory();
  const gzip = await timeCopy(bench, store.shardUrls, DEFAULT_COLUMNS, 'gzip');

  const directory = bench.tempDir();
  const [text, converted] = [join(directory, 'rows.csv'), join(directory, 'rows.parquet')];
  const copy = await timeCopy(bench, store.shardUrls, DEFAULT_COLUMNS, `cat >> "${text}"`);
  const convert = await timeCommand(
    duckdbCommand(`SET preserve_insertion_order = false;
      COPY (FROM read_csv('${text}', auto_detect = false, columns = ${COLUMN_TYPES})) TO '${converted}'`),
  );
  assert.deepEqual(await digest(join(dirname(ours.manifest), '../data/*.parquet')), await digest(converted));

  const duckdbSeconds = copy.seconds + convert.seconds;
  const [againstGzip, againstDuckdb] = [gzip.seconds / ours.seconds, duckdbSeconds / ours.seconds];
  printResults([
    {
      measure: `Parquet run, ${formatCount(objects)} objects`,
      result: `${describeRun(ours)}, ${prettyBytes(ours.reportBytes)}`,
    },
    { measure: 'COPY | gzip', result: `${gzip.seconds.toFixed(1)} s, ${prettyBytes(gzip.bytes)}` },
    {
      measure: 'COPY to a file, then DuckDB',
      result: `${copy.seconds.toFixed(1)} s + ${convert.seconds.toFixed(1)} s, ${prettyBytes(statSync(converted).size)}`,
    },
    {
      measure: 'Speed against COPY | gzip',
      result: `${againstGzip.toFixed(2)}x`,
      target: 'at least 3.5x',
      met: againstGzip >= 3.5,
    },
    {
      measure: 'Speed against DuckDB',
      result: `${againstDuckdb.toFixed(2)}x`,
      target: 'faster; aim for 2x',
      met: againstDuckdb > 1,
    },
    {
      measure: 'Peak memory: default fields, then all 20',
      result: `${prettyBytes(ours.peakBytes)}, ${prettyBytes(widest.peakBytes)}`,
      target: 'under 600 MB',
      met: Math.max(ours.peakBytes, widest.peakBytes) < 600e6,
    },
  ]);
}

/** Tells whether two sets of Parquet files hold the same rows, to the millisecond. */
async function digest(files: string): Promise<string> {
  const row = 'bucket, key, size, epoch_us(last_modified_date) // 1000, e_tag, storage_class';
  return (await timeCommand(duckdbCommand(`SELECT count(*), sum(hash(${row})) FROM '${files}'`))).stdout;
}
