// What a job does to the latency of point reads on a shard. In production the shard has a machine to itself, so
// here PostgreSQL and pgbench get the first core, and the worker and Temporal the others.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { formatCount } from '../src/cli/common/terminal.js';
import { putConfiguration, triggerConfiguration } from '../src/temporal/configurations.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { ensureTool } from '../test/support/tools.js';
import { startStoreServer } from './inventory-store.js';
import { type Fleet, until, withFleet } from './service-fleet.js';
import { type Bench, printResults } from './support/index.js';

const ROUNDS = 3;
const SECONDS = 8;
const READS_PER_SECOND = 1000;
const THROTTLE = 100_000;
const POINT_READ = `\\set hash random(0, 4294000000)
SELECT * FROM s3db.objects WHERE bucket_id = 1 AND key_hash >= :hash ORDER BY key_hash LIMIT 1;`;

interface Read {
  endedAt: number;
  milliseconds: number;
}

export async function run(bench: Bench): Promise<void> {
  const postgres = await startStoreServer(bench);
  const store = await createStore([postgres.url], 'impact', 1);
  await addFilledBucket(store, 'media', Math.round(3_000_000 * bench.scale), 256);
  const shard = store.shardUrls[0] as string;

  await withFleet(bench, { STOCKTAKE_SOURCE: store.url }, async (fleet) => {
    const others = `${Math.min(1, availableParallelism() - 1)}-${availableParallelism() - 1}`;
    await Promise.all([
      pin('0', postgres.pid),
      pin(others, fleet.worker.pid),
      pin(others, fleet.temporal.pid),
    ]);
    const alone: Read[] = [];
    const unthrottled: Read[] = [];
    const throttled: Read[] = [];
    await pointReads(bench, shard);
    for (let round = 0; round < ROUNDS; round++) {
      alone.push(...(await pointReads(bench, shard)));
      unthrottled.push(...(await readsBesideJob(bench, fleet, shard)));
      throttled.push(...(await readsBesideJob(bench, fleet, shard, THROTTLE)));
    }
    const ratio = (reads: Read[]): number => percentile(reads, 0.99) / percentile(alone, 0.99);
    const describe = (reads: Read[]): string =>
      `p50 ${percentile(reads, 0.5).toFixed(2)} ms, p99 ${percentile(reads, 0.99).toFixed(2)} ms ` +
      `(${ratio(reads).toFixed(2)}x; ${formatCount(reads.length)} reads)`;
    printResults([
      { measure: 'Point reads alone', result: describe(alone) },
      { measure: 'Beside an unthrottled job', result: describe(unthrottled) },
      {
        measure: `Beside ${formatCount(THROTTLE)} rows a second`,
        result: describe(throttled),
        target: 'p99 within 1.5x',
        met: ratio(throttled) <= 1.5,
      },
    ]);
  });
}

function pin(cores: string, pid: number): Promise<unknown> {
  return execa('taskset', ['--all-tasks', '--cpu-list', '--pid', cores, String(pid)]);
}

/** Only the reads made while the job's COPY was running. */
async function readsBesideJob(
  bench: Bench,
  fleet: Fleet,
  shard: string,
  RowsPerSecond?: number,
): Promise<Read[]> {
  const watcher = new pg.Client(shard);
  await watcher.connect();
  const copying = async (): Promise<boolean> =>
    (await watcher.query("SELECT FROM pg_stat_activity WHERE query LIKE 'COPY%'")).rowCount !== 0;
  const id = `job-${Date.now()}`;
  await putConfiguration(fleet.client, 'media', fleet.configuration(id, { RowsPerSecond }));
  const { job } = await triggerConfiguration(fleet.client, 'media', id);
  await until(copying, 50);
  const copyEnded = until(async () => !(await copying()), 250).then(() => Date.now() - 250);
  const reads = await pointReads(bench, shard);

  const handle = fleet.client.workflow.getHandle(job);
  await handle.cancel().catch(() => {});
  await handle.result().catch(() => {});
  const end = await copyEnded.finally(() => watcher.end());
  return reads.filter(({ endedAt }) => endedAt < end);
}

/** At a fixed rate, so a read's latency includes any time that it had to wait to be sent. */
async function pointReads(bench: Bench, shard: string): Promise<Read[]> {
  const cwd = bench.tempDir();
  writeFileSync(join(cwd, 'read.sql'), POINT_READ);
  const pgbench = await ensureTool('pgbench');
  const options = `-n -M prepared -c 8 -R ${READS_PER_SECOND} -T ${SECONDS} -f read.sql -l`.split(' ');
  await execa('taskset', ['--cpu-list', '0', pgbench, ...options, shard], { cwd });
  const log = readdirSync(cwd).find((name) => name.startsWith('pgbench_log')) as string;
  const lines = readFileSync(join(cwd, log), 'utf8').trim().split('\n');
  return lines.map((line) => {
    const [, , latency = 0, , seconds = 0, microseconds = 0] = line.split(' ').map(Number);
    return { endedAt: seconds * 1000 + microseconds / 1000, milliseconds: latency / 1000 };
  });
}

function percentile(reads: Read[], share: number): number {
  const sorted = reads.map(({ milliseconds }) => milliseconds).sort((a, b) => a - b);
  return sorted[Math.floor(sorted.length * share)] ?? Number.NaN;
}
