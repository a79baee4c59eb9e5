import { checkName, MAX_FUTURE_MS, type Name } from '../event.js';
import type { Counters } from './counters.js';
import { type Forgotten, hashSql } from './forgotten.js';
import { dropForgottenRows } from './imported-rows.js';
import { lockCounts } from './revision.js';
import { SUBTRACT_FROM_ROLLUPS } from './rollups.js';
import { toStored } from './stored-text.js';
import { type PublishPolicy, withWatchlist } from './watchlist.js';

/**
 * Removes a user from every table. A hash of the name stays, to turn away what is still on its way: every event
 * with a time that a client would have accepted until now.
 */
export function forgetUser(counters: Counters, user: Name, publish: PublishPolicy): Promise<Forgotten> {
  const name = checkName('user', user);
  return withWatchlist(counters, publish, async (transaction, announce) => {
    const run = (sql: string) => transaction.query(sql, [toStored(name)]);
    const ofUser = 'user_id = (SELECT id FROM users WHERE name = $1)';
    // The list comes first, so that no commit waits while Temporal is told of it.
    const watched = await run(`DELETE FROM watchlist WHERE kind = 'user' AND name = $1`);
    if (watched.rowCount) await announce();
    await lockCounts(transaction);
    await run(`
      INSERT INTO forgotten VALUES (${hashSql('$1')}, clock_timestamp() + interval '${MAX_FUTURE_MS} ms')
      ON CONFLICT (name_hash) DO UPDATE SET until = excluded.until`);
    const removed = await run(`
      WITH cells AS (DELETE FROM slice_counts WHERE ${ofUser} RETURNING *), ${SUBTRACT_FROM_ROLLUPS}
      SELECT coalesce(sum(count), 0) AS count FROM cells`);
    const events = await run(`DELETE FROM watched_events WHERE ${ofUser}`);
    await run('DELETE FROM users WHERE name = $1');
    await dropForgottenRows(transaction);
    return { user: name, count: Number(removed.rows[0].count), events: events.rowCount ?? 0 };
  });
}
