// Release 0.1.0 kept a row for each count. migrations/004 sets those rows aside, and this moves them into pages.
import { messageOf, PermanentError } from '../../base/errors.js';
import { type Pool, type Transaction, transact } from '../../database/pool.js';
import { addFacts, FACTS_AT_ONCE } from '../pages/add.js';
import { FactList, type Facts, toCount } from '../pages/facts.js';
import { lockCounts } from './revision.js';

const ROWS_A_FETCH = 20_000;
const DEPENDED_ON = '2BP01';

/** All of them or none, in one transaction. Meanwhile the views show the old rows, and other processes wait here. */
export async function packOldCounts(pool: Pool): Promise<void> {
  if (!(await transact(pool, 'read', hasOldCounts))) return;
  await transact(pool, 'write', async (transaction) => {
    await transaction.query('SET LOCAL statement_timeout = 0');
    await lockCounts(transaction);
    if (!(await hasOldCounts(transaction))) return;
    await transaction.query(`
      DECLARE old NO SCROLL CURSOR FOR
      SELECT date_part('epoch', time), action_id, user_id, count FROM old_slice_counts ORDER BY time`);
    for (let facts = await fetchFacts(transaction); facts.length > 0; facts = await fetchFacts(transaction))
      await addFacts(transaction, facts);
    await transaction
      .query('CLOSE old; SELECT drop_old_counts(); DROP FUNCTION drop_old_counts')
      .catch((error) => {
        if (error.code !== DEPENDED_ON) throw error;
        throw new PermanentError(
          `The upgrade ${messageOf(error)}: ${error.detail}. Drop those, or base them on the views.`,
        );
      });
  });
}

async function hasOldCounts(transaction: Transaction): Promise<boolean> {
  const { rowCount } = await transaction.query(
    `SELECT FROM pg_class WHERE relname = 'old_slice_counts' AND relnamespace = 'stocktake'::regnamespace`,
  );
  return rowCount === 1;
}

async function fetchFacts(transaction: Transaction): Promise<Facts> {
  const facts = new FactList();
  while (facts.length < FACTS_AT_ONCE) {
    const { rows } = await transaction.query<[number, number, number, string]>({
      text: `FETCH ${ROWS_A_FETCH} old`,
      rowMode: 'array',
    });
    if (rows.length === 0) break;
    for (const [time, action, user, count] of rows) facts.push(time, action, user, toCount(BigInt(count)));
  }
  return facts.facts();
}
