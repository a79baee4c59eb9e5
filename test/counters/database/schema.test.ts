import { expect, test } from 'vitest';
import { commitBatches } from '../../../src/counters/database/commit.js';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { batchOf, createCounters } from '../support.js';

test('every table has a primary key, so counts are committed where changes are captured', async () => {
  const counters = await createCounters();
  await counters.pool.query('CREATE PUBLICATION everything FOR ALL TABLES');
  const { rows } = await counters.pool.query(`
    SELECT relname FROM pg_class WHERE relnamespace = 'stocktake'::regnamespace AND relkind = 'r'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)`);
  expect(rows).toEqual([]);
  expect(await commitBatches(counters.pool, [batchOf([{ user: 'ann', action: 'a' }])], 600)).toBe(1);
  expect(await forgetUser(counters, 'ann', async () => {})).toMatchObject({ count: 1 });
});
