import { formatCount } from '../src/cli/common/terminal.js';
import { openReporting } from '../src/client/reporting.js';
import { commitStaged } from '../src/counters/database/commit.js';
import { lockCounts } from '../src/counters/database/revision.js';
import { openStaging } from '../src/counters/database/staging.js';
import type { CountsQuery } from '../src/counters/query/types.js';
import { openDatabase } from '../src/database/database.js';
import { type Pool, transact } from '../src/database/pool.js';
import { type Bench, printResults, type Result, time } from './support/index.js';

const START = Date.parse('2024-03-01');
const DAYS = 30;
const RUNS = 5;
/** Skewed over 10,000 users and 20 actions, this many events a slice make a little over 10 million rows. */
const EVENTS_A_SLICE = 2650;

// It begins and ends within an hour, as "the last 30 days" does, so no rollup covers it alone.
export const MONTH = { since: '2024-03-01T00:20Z', until: '2024-03-30T23:40Z' };

const QUERIES: [measure: string, query: CountsQuery, targetMs?: number][] = [
  ['Top 10 actions', { by: 'action', top: 10 }, 200],
  ["The busiest user's daily series", { user: 'user-0', every: 'day', tz: 'America/Chicago' }, 200],
  ["A typical user's daily series", { user: 'user-5000', every: 'day', tz: 'America/Chicago' }, 200],
  ['Total and distinct users', {}],
  ['Top 10 users', { by: 'user', top: 10 }],
  ['Actions by day in Chicago', { by: 'action', every: 'day', tz: 'America/Chicago' }],
  ['Actions by day in Kathmandu', { by: 'action', every: 'day', tz: 'Asia/Kathmandu' }],
  ['Actions by hour', { by: 'action', every: 'hour' }],
  ['Top 10 users of the busiest action', { by: 'user', action: 'action-0', top: 10 }],
];

export async function run(bench: Bench): Promise<void> {
  const { url } = await bench.postgres({ max_wal_size: '4GB' });
  const { count, size, seconds } = await loadMonth(url, bench.scale);
  const results: Result[] = [
    {
      measure: 'Stored rows',
      result: `${formatCount(count)} in ${size}, committed in ${seconds.toFixed(0)} s`,
    },
  ];

  const reporting = await openReporting({ databaseUrl: url, memcached: (await bench.memcached()).address });
  for (const [measure, query, targetMs] of QUERIES) {
    const times: number[] = [];
    while (times.length < RUNS)
      times.push((await time(() => reporting.counts({ ...MONTH, ...query }))).seconds * 1000);
    const median = times.sort((a, b) => a - b)[RUNS >> 1] as number;
    const verdict = targetMs && { target: `${targetMs} ms`, met: median < targetMs };
    results.push({ measure, result: `${median.toFixed(0)} ms`, ...verdict });
  }
  await reporting.close();
  printResults(results);
}

export async function loadMonth(
  url: string,
  scale: number,
): Promise<{ count: number; size: string; seconds: number }> {
  const pool = await openDatabase(url);
  const loading = await time(() => load(pool, Math.ceil(EVENTS_A_SLICE * scale)));
  await pool.query('VACUUM ANALYZE');
  const { rows } = await pool.query(
    'SELECT count(*)::int, pg_size_pretty(pg_database_size(current_database())) AS size FROM stocktake.slice_counts',
  );
  await pool.end();
  return { ...rows[0], seconds: loading.seconds };
}

/** The events are made in SQL, and go through the real commit, a day at a time. */
async function load(pool: Pool, eventsASlice: number): Promise<void> {
  for (let day = 0; day < DAYS; day++) {
    await transact(pool, 'write', async (transaction) => {
      await openStaging(transaction);
      await transaction.query(`
        SELECT setseed(${day / DAYS});
        INSERT INTO staged_actions SELECT n, 'action-' || n FROM generate_series(0, 19) n;
        INSERT INTO staged (epoch_ms, count, user_name, action_number)
        SELECT ${START + day * 86_400_000} + n / ${eventsASlice} * 600000::bigint, 1,
          'user-' || floor(10000 * random() ^ 3), floor(20 * random() ^ 3)
        FROM generate_series(0, ${144 * eventsASlice - 1}) n`);
      await lockCounts(transaction);
      await commitStaged(transaction, 600);
    });
  }
}
