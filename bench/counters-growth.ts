// What a great many users cost: in an open slice, in a worker's memory, and to migrate.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../src/cli/common/terminal.js';
import { createClient } from '../src/client/index.js';
import { openCounters } from '../src/counters/database/counters.js';
import { queryCounts } from '../src/counters/query/counts.js';
import { createPool } from '../src/database/pool.js';
import { ensureDatabase } from '../src/local/index.js';
import { ACTIONS, SHAPES, USERS } from './counters-events.js';
import { type CURRENT, fullBatches, queryAndCommit } from './counters-shapes.js';
import { startCommand, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result, time } from './support/index.js';
import { peakMemoryBytes } from './support/usage.js';

/** A built checkout of release 0.1.0. Without one, only today's side is measured. */
const RELEASE = process.env.BENCH_RELEASE_0_1_0;

export async function run(bench: Bench): Promise<void> {
  const url = await useCounterServices(bench, { max_wal_size: '4GB' });
  printResults([
    ...(await measureOpenSlice(url, Math.ceil(1_000_000 * bench.scale))),
    await measureMigration(await ensureDatabase(url, 'old'), Math.ceil(10_000_000 * bench.scale)),
    await measureWorker(100_000_000 * bench.scale),
  ]);
}

async function measureOpenSlice(url: string, users: number): Promise<Result[]> {
  const batches = fullBatches(SHAPES['new users'], users);
  const ours = await queryAndCommit(await ensureDatabase(url, 'ours'), batches, users, 5);
  const theirs = RELEASE
    ? await queryAndCommit(await ensureDatabase(url, 'theirs'), batches, users, 5, await loadRelease(RELEASE))
    : undefined;
  const targets: Record<string, number> = { commit: 4, "then a page's five": 7 };
  return Object.entries(ours).map(([step, { seconds }]) => {
    const [measure, result] = [
      `${formatCount(users)} new users in one slice: ${step}`,
      `${seconds.toFixed(2)} s`,
    ];
    const [before, target] = [theirs?.[step]?.seconds, targets[step]];
    if (!before) return { measure, result };
    return {
      measure,
      result: `${result} against ${before.toFixed(2)} s in 0.1.0: ${(before / seconds).toFixed(1)}x`,
      ...(target && { target: `${target}x`, met: before / seconds >= target }),
    };
  });
}

async function loadRelease(folder: string): Promise<typeof CURRENT> {
  const load = (file: string) => import(pathToFileURL(join(folder, 'dist/counters', file)).href);
  const [{ openStore }, { queryCounts }, { commitBatches }] = await Promise.all(
    ['store.js', 'query/counts.js', 'commit.js'].map(load),
  );
  return { openCounters: openStore, queryCounts, commitBatches };
}

/** The rows are made in SQL, in the tables of 0.1.0. Its rollups are left empty, since the migration reads none. */
async function measureMigration(databaseUrl: string, rows: number): Promise<Result> {
  const pool = createPool(databaseUrl);
  await pool.query(readFileSync(new URL('../test/fixtures/0.1.0/database.sql', import.meta.url), 'utf8'));
  await pool.query(`
    SET search_path = stocktake;
    INSERT INTO users (name) SELECT 'user-' || n FROM generate_series(3, ${USERS}) n;
    INSERT INTO actions (name) SELECT 'action-' || n FROM generate_series(3, ${ACTIONS}) n;
    TRUNCATE slice_counts;
    ALTER TABLE slice_counts DROP CONSTRAINT slice_counts_pkey;
    INSERT INTO slice_counts
    SELECT to_timestamp(1709251200 + n / 2400 * 600), 1 + n::bigint * 7919 % ${USERS - 1}, 1 + n % 2400 * ${ACTIONS} / 2400, 1
    FROM generate_series(0, ${rows - 1}) n;
    ANALYZE slice_counts`);
  await pool.end();
  const { seconds, value: counters } = await time(() => openCounters({ databaseUrl, sliceSeconds: 600 }));
  const [total] = await queryCounts(counters).finally(() => counters.pool.end());
  if (total?.count !== rows) throw new Error(`${total?.count} of ${rows} counts were migrated.`);
  return { measure: `Migrating ${formatCount(rows)} rows of 0.1.0`, result: `${seconds.toFixed(1)} s` };
}

/** An app logs names that do not compress, from a set that stays the same, and no slice ends meanwhile. */
async function measureWorker(stepBytes: number): Promise<Result> {
  process.env.STOCKTAKE_SLICE_SECONDS = '86400';
  const worker = await startCommand('worker', '--role', 'counters');
  const client = createClient();
  const names = Array.from({ length: 4000 }, () => randomBytes(375).toString('base64'));
  const peaks = [peakMemoryBytes(worker.pid)];
  while (peaks.length < 3) {
    for (let bytes = 0; bytes < stepBytes; bytes += 500 * names.length) {
      for (const name of names) client.log(name, 'view');
      await client.flush({ timeoutMs: 120_000 });
    }
    peaks.push(peakMemoryBytes(worker.pid));
  }
  await Promise.all([client.close(), worker.stop()]);
  const [, first = 0, second = 0] = peaks;
  return {
    measure: `A worker's peak memory after 0, ${prettyBytes(stepBytes)} and ${prettyBytes(2 * stepBytes)} of batches`,
    result: peaks.map((bytes) => prettyBytes(bytes)).join(', '),
    target: 'level',
    met: second < 1.1 * first,
  };
}
