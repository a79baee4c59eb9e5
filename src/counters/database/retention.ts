import { type Pool, transact } from '../../database/pool.js';
import { ROLLUPS } from '../pages/action-pages.js';
import { DAY_SECONDS } from '../pages/facts.js';
import { BUCKETS } from '../pages/user-pages.js';
import { sliceOf } from '../slices.js';
import { dropUnusedNames } from './names.js';
import { lockCounts } from './revision.js';

/**
 * Deletes the UTC days that ended more than `days` ago, one a transaction so that commits are not held up,
 * and then the names that only they used. The ledger stays: it is what stops an old batch from counting again.
 */
export async function applyRetention(pool: Pool, days: number, now: number): Promise<void> {
  const cutoff = sliceOf(now - days * DAY_SECONDS * 1000, DAY_SECONDS);
  let deleted = false;
  while (await deleteOldestDay(pool, cutoff)) deleted = true;
  if (!deleted) return;
  await transact(pool, 'write', async (transaction) => {
    await lockCounts(transaction);
    await dropUnusedNames(transaction);
  });
}

function deleteOldestDay(pool: Pool, cutoff: number): Promise<boolean> {
  return transact(pool, 'write', async (transaction) => {
    const { rows } = await transaction.query(
      `SELECT min(time) AS day FROM action_pages WHERE seconds = ${DAY_SECONDS}`,
    );
    const end = (rows[0].day?.getTime() ?? Infinity) + DAY_SECONDS * 1000;
    if (end > cutoff) return false;
    await lockCounts(transaction);
    const old = `time < to_timestamp(${end / 1000})`;
    await transaction.query(`
      DELETE FROM action_pages WHERE seconds IN (0, ${ROLLUPS}) AND ${old};
      DELETE FROM user_pages WHERE bucket IN (${[...Array(BUCKETS).keys()]}) AND ${old};
      DELETE FROM imported_counts WHERE ${old};
      DELETE FROM imported_rows WHERE ${old};
      DELETE FROM watched_events WHERE ${old}`);
    return true;
  });
}
