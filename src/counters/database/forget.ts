import { lock, transact } from '../../database/pool.js';
import { checkName, MAX_FUTURE_MS, type Name } from '../event.js';
import { dropForgottenRows } from '../import/overlap.js';
import type { Forgotten } from '../query/types.js';
import { lockCounts } from './revision.js';
import { SUBTRACT_FROM_ROLLUPS } from './rollups.js';
import type { Store } from './store.js';
import { toStored } from './stored-text.js';
import { type PublishPolicy, publishWatchlist } from './watchlist.js';

const hashSql = (name: string): string => `sha256(convert_to(${name}, 'UTF8'))`;

/** A condition that holds for events from before their user was forgotten. */
export function isForgottenSql(name: string, time: string): string {
  return `EXISTS (SELECT FROM forgotten WHERE name_hash = ${hashSql(name)} AND ${time} <= until)`;
}

/** The time up to which a user is forgotten, or null. */
export function forgottenUntilSql(name: string): string {
  // Hashing is the cost, and most installations have forgotten nobody.
  return `CASE WHEN EXISTS (SELECT FROM forgotten) THEN (SELECT until FROM forgotten WHERE name_hash = ${hashSql(name)}) END`;
}

/**
 * Removes a user from every table. A hash of the name stays, to turn away what is still on its way: every event
 * with a time that a client would have accepted until now.
 */
export function forgetUser(store: Store, user: Name, publish: PublishPolicy): Promise<Forgotten> {
  const name = checkName('user', user);
  return transact(store.pool, 'write', async (transaction) => {
    const run = (sql: string) => transaction.query(sql, [toStored(name)]);
    const ofUser = 'user_id = (SELECT id FROM users WHERE name = $1)';
    // The list comes first, so that no commit waits while Temporal is told of it.
    await lock(transaction, 'watchlist');
    const watched = await run(`DELETE FROM watchlist WHERE kind = 'user' AND name = $1`);
    if (watched.rowCount) await publishWatchlist(store, transaction, publish);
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
