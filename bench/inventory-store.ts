import { statSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount } from '../src/cli/common/terminal.js';
import type { JobResult } from '../src/inventory/job/job.js';
import type { LocalPostgres } from '../src/local/index.js';
import { addFilledBucket, createStore, type ShardedStore, sql } from '../test/support/sharded-layout.js';
import { ensureTool } from '../test/support/tools.js';
import { type Bench, STOCKTAKE, timeCommand } from './support/index.js';

export const BUCKET = 'media';

/** The values of a report with the default fields, as an operator would ask for them. */
export const DEFAULT_COLUMNS = `SELECT '${BUCKET}', key, size, last_modified_date, e_tag, storage_class
  FROM s3db.objects WHERE bucket_id = 1 AND is_latest AND NOT is_delete_marker`;

/** Its settings speed up loading and leave reading as it is by default. */
export function startStoreServer(bench: Bench): Promise<LocalPostgres> {
  return bench.postgres({
    fsync: false,
    wal_level: 'minimal',
    max_wal_senders: 0,
    max_wal_size: '8GB',
    maintenance_work_mem: '512MB',
    autovacuum: false,
  });
}

/** One bucket on 4 shards in 1,024 chunks. */
export async function buildStore(server: LocalPostgres, objects: number): Promise<ShardedStore> {
  console.error(`Building a store of ${formatCount(objects)} objects...`);
  const store = await createStore([server.url], `store${objects}`, 4);
  await addFilledBucket(store, BUCKET, objects, 1024);
  await flushToDisk(server.url);
  return store;
}

/** Otherwise the first run that syncs a file would wait for gigabytes of loaded rows to be written. */
export async function flushToDisk(url: string): Promise<void> {
  await sql(url, 'CHECKPOINT');
  await timeCommand(['sync']);
}

/** Times `psql` COPY as CSV on one database after another, each piped to `filter` and on to a file. */
export async function timeCopy(
  bench: Bench,
  urls: string[],
  select: string,
  filter?: string,
): Promise<{ seconds: number; bytes: number }> {
  const psql = await ensureTool('psql');
  const output = filter ? join(bench.tempDir(), 'rows') : '/dev/null';
  const script = `for url in "$@"; do "$PSQL" -X "$url" -c "$COPY" ${filter ? `| ${filter}` : ''}; done > "$OUTPUT"`;
  const env = { PSQL: psql, COPY: `COPY (${select}) TO STDOUT (FORMAT csv)`, OUTPUT: output };
  const { seconds } = await timeCommand(['bash', '-eo', 'pipefail', '-c', script, 'bash', ...urls], { env });
  return { seconds, bytes: statSync(output).size };
}

export interface TimedRun extends JobResult {
  seconds: number;
  peakBytes: number;
  /** The processor time that emulated servers took meanwhile. */
  emulatedSeconds: number;
}

/** Times a whole `inventory run`, by default into a new directory. */
export async function timeInventory(
  bench: Bench,
  args: string[],
  env: Record<string, string>,
): Promise<TimedRun> {
  const before = bench.emulatedSeconds();
  const command = [...STOCKTAKE, 'inventory', 'run', '--json', '--to', bench.tempDir(), ...args];
  const { seconds, peakBytes, stdout } = await timeCommand(command, { env });
  return { ...JSON.parse(stdout), seconds, peakBytes, emulatedSeconds: bench.emulatedSeconds() - before };
}

export function describeRun({ seconds, emulatedSeconds }: TimedRun): string {
  return `${seconds.toFixed(1)} s${emulatedSeconds > 0 ? ` (emulated servers: ${emulatedSeconds.toFixed(1)} s)` : ''}`;
}
