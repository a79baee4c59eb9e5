// The counts of release 0.1.0, which kept a row for each, move into pages.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { openCounters } from '../../src/counters/database/counters.js';
import { queryCounts } from '../../src/counters/query/counts.js';
import { createPool } from '../../src/database/pool.js';
import { createDatabase, eventually } from '../support/index.js';
import { sql } from '../support/sharded-store.js';

/** More counts beside the fixture's, with the rollups that 0.1.0's own functions make of them. */
const MORE_COUNTS = `
  SET search_path = stocktake;
  INSERT INTO users (name) SELECT 'user' || n FROM generate_series(3, 3000) n;
  INSERT INTO slice_counts
  SELECT timestamptz '2026-04-01 22:00Z' + n % 29 * interval '10 min', 1 + n % 2999, 1 + n % 2, 1 + n % 5
  FROM generate_series(1, 20000) n;
  INSERT INTO slice_counts VALUES ('2026-05-01', 1, 1, 9223372036854775807);
  TRUNCATE action_rollups;
  INSERT INTO action_rollups
  SELECT period_start(seconds, time), seconds, action_id, user_block(user_id), sum(count), bit_or(user_bit(user_id))
  FROM slice_counts, unnest('{900, 3600, 86400}'::int[]) seconds GROUP BY 1, 2, 3, 4`;

test('the views keep their rows and their readers, beside a worker of 0.1.0 and across a kill', async () => {
  const databaseUrl = await createDatabase();
  await sql(databaseUrl, readFileSync(new URL('../fixtures/0.1.0/database.sql', import.meta.url), 'utf8'));
  const reader = `reader_${randomUUID().slice(0, 8)}`;
  await sql(
    databaseUrl,
    `${MORE_COUNTS}; CREATE ROLE ${reader}; GRANT SELECT ON ALL TABLES IN SCHEMA stocktake TO ${reader}`,
  );
  const pool = createPool(databaseUrl);
  onTestFinished(() => pool.end());
  const views = async (client = pool) => {
    const digests = ['counts', 'action_totals', 'events'].map(
      (view) =>
        `(SELECT md5(string_agg(to_json(v)::text, '' ORDER BY to_json(v)::text)) FROM stocktake.${view} v) AS ${view}`,
    );
    return (await client.query(`SELECT ${digests}`)).rows;
  };
  const waiting = () =>
    eventually(async () => {
      const { rows } = await pool.query(
        `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`,
      );
      expect(rows).toHaveLength(1);
      return rows[0].pid;
    });
  const open = () => openCounters({ databaseUrl, sliceSeconds: 600 });

  // A commit of 0.1.0 that is under way is waited for, and a lock on a view holds up the last step.
  const [worker, dashboard] = [await pool.connect(), await pool.connect()];
  await worker.query(`BEGIN; SELECT FROM stocktake.watchlist`);
  const killed = open().catch((error) => error);
  await waiting();
  await worker.query(
    `UPDATE stocktake.revision SET number = number + 1; UPDATE stocktake.slice_counts SET count = count WHERE user_id = 2`,
  );
  const before = await views(worker);
  await dashboard.query(`BEGIN; COMMENT ON VIEW stocktake.counts IS 'held'`);
  await worker.query('COMMIT');
  await eventually(() => pool.query('SELECT FROM stocktake.action_pages'));
  await pool.query('SELECT pg_terminate_backend($1)', [await waiting()]);
  expect(await killed).toBeInstanceOf(Error);
  await dashboard.query('ROLLBACK');
  expect(await views()).toEqual(before);
  await expect(worker.query(`INSERT INTO stocktake.slice_counts VALUES (now(), 1, 1, 1)`)).rejects.toThrow(
    'does not exist',
  );
  for (const client of [worker, dashboard]) client.release();

  await pool.query('CREATE VIEW public.own AS SELECT * FROM stocktake.old_slice_counts');
  await expect(open()).rejects.toThrow(/view public.own depends on .* base them on the views/);
  await pool.query('DROP VIEW public.own');

  const opened = await Promise.all([open(), open()]);
  expect(await views()).toEqual(before);
  expect(await queryCounts(opened[0], { since: '2026-04-01', until: '2026-04-03' })).toEqual([
    { count: 60_000, users: 2999 },
  ]);
  const { rows } = await pool.query(
    `SELECT has_table_privilege('${reader}', 'stocktake.user_pages', 'SELECT') AS may`,
  );
  expect(rows).toEqual([{ may: true }]);
  await Promise.all(opened.map((counters) => counters.pool.end()));
});
