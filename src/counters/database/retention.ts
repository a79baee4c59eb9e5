import { type Pool, transact } from '../../database/pool.js';
import { sliceOf } from '../slices.js';
import { lockCounts } from './revision.js';
import { ACTION_PERIODS } from './rollups.js';

const DAY_SECONDS = 86_400;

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
    await transaction.query(`
      DELETE FROM users WHERE NOT EXISTS (SELECT FROM user_rollups WHERE user_id = users.id)
        AND NOT EXISTS (SELECT FROM watched_events WHERE user_id = users.id);
      DELETE FROM actions
      WHERE NOT EXISTS (SELECT FROM action_rollups WHERE seconds = ${DAY_SECONDS} AND action_id = actions.id)
        AND NOT EXISTS (SELECT FROM watched_events WHERE action_id = actions.id)`);
  });
}

function deleteOldestDay(pool: Pool, cutoff: number): Promise<boolean> {
  return transact(pool, 'write', async (transaction) => {
    const { rows } = await transaction.query('SELECT min(time) AS day FROM user_rollups');
    const end = (rows[0].day?.getTime() ?? Infinity) + DAY_SECONDS * 1000;
    if (end > cutoff) return false;
    await lockCounts(transaction);
    const old = `time < to_timestamp(${end / 1000})`;
    await transaction.query(`
      DELETE FROM slice_counts WHERE ${old};
      DELETE FROM user_rollups WHERE ${old};
      DELETE FROM action_rollups WHERE seconds IN (${ACTION_PERIODS}) AND ${old};
      DELETE FROM imported_rows WHERE ${old};
      DELETE FROM watched_events WHERE ${old}`);
    return true;
  });
}
