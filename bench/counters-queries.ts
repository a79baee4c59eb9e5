import { formatCount } from '../src/cli/common/terminal.js';
import { openReporting } from '../src/client/reporting.js';
import { openCounters } from '../src/counters/database/counters.js';
import { type NameTable, numberNames } from '../src/counters/database/names.js';
import { lockCounts } from '../src/counters/database/revision.js';
import { addFacts } from '../src/counters/pages/add.js';
import { FactList } from '../src/counters/pages/facts.js';
import type { CountsQuery } from '../src/counters/query/types.js';
import { type Pool, transact } from '../src/database/pool.js';
import { ACTIONS, seed, skewed, USERS } from './counters-events.js';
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
  const { pool } = await openCounters({ databaseUrl: url, sliceSeconds: 600 });
  const loading = await time(() => load(pool, Math.ceil(EVENTS_A_SLICE * scale)));
  await pool.query('VACUUM ANALYZE');
  const { rows } = await pool.query(
    `SELECT sum(facts)::int AS count, pg_size_pretty(pg_database_size(current_database())) AS size
     FROM stocktake.action_pages, unnest(stocktake.unpack(user_counts)) facts WHERE seconds = 0`,
  );
  await pool.end();
  return { ...rows[0], seconds: loading.seconds };
}

/** The counts go through the last step of a real commit, a day at a time. */
async function load(pool: Pool, eventsASlice: number): Promise<void> {
  const [users, actions] = [Array(USERS).fill(0), Array(ACTIONS).fill(0)];
  seed(1);
  for (let day = 0; day < DAYS; day++) {
    await transact(pool, 'write', async (transaction) => {
      await lockCounts(transaction);
      for (const [table, ids] of Object.entries({ users, actions })) {
        const names = ids.map((_, n) => `${table.slice(0, -1)}-${n}`);
        for (const statement of await numberNames(transaction, table as NameTable, names, ids))
          await transaction.query(statement);
      }
      const facts = new FactList();
      for (let n = 0; n < 144 * eventsASlice; n++) {
        const slice = START / 1000 + day * 86_400 + Math.floor(n / eventsASlice) * 600;
        facts.push(slice, actions[skewed(ACTIONS)], users[skewed(USERS)], 1);
      }
      await addFacts(transaction, facts.facts());
    });
  }
}
