import type { Transaction } from '../../database/pool.js';
import { commitStaged } from '../database/commit.js';
import { SUBTRACT_FROM_ROLLUPS, USER_PERIOD } from '../database/rollups.js';
import { toStored } from '../database/stored-text.js';
import type { CheckedEvent } from '../event.js';

/** Takes back an event that was imported. The rollups can only lose a user's whole day, so the rest is added again. */
export async function retract(
  transaction: Transaction,
  event: CheckedEvent,
  sliceSeconds: number,
): Promise<void> {
  const values = [new Date(event.time), toStored(event.user), toStored(event.action), event.count];
  const ofUser = 'user_id = (SELECT id FROM users WHERE name = $2)';
  const ofEvent = `${ofUser} AND action_id = (SELECT id FROM actions WHERE name = $3)`;
  await transaction.query('TRUNCATE staged, staged_actions');
  await transaction.query(
    `DELETE FROM watched_events
     WHERE (time, id) = (SELECT time, id FROM watched_events WHERE time = $1 AND ${ofEvent} AND count = $4 LIMIT 1)`,
    values,
  );
  await transaction.query(
    `WITH cells AS (
       DELETE FROM slice_counts
       WHERE ${ofUser} AND period_start(${USER_PERIOD}, time) = period_start(${USER_PERIOD}, $1) RETURNING *
     ), ${SUBTRACT_FROM_ROLLUPS},
     rest AS (
       SELECT time, action_id,
         count - CASE WHEN ${ofEvent} AND time = (SELECT max(time) FROM cells WHERE ${ofEvent} AND time <= $1)
           THEN $4::bigint ELSE 0 END AS count
       FROM cells
     ),
     named AS (INSERT INTO staged_actions SELECT id, name FROM actions WHERE id IN (SELECT action_id FROM rest))
     INSERT INTO staged (epoch_ms, count, user_name, action_number)
     SELECT extract(epoch FROM time) * 1000, count, $2, action_id FROM rest WHERE count > 0`,
    values,
  );
  await commitStaged(transaction, sliceSeconds);
}
