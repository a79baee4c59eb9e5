import { checkName, MAX_FUTURE_MS, type Name } from '../event.js';
import { addFacts } from '../pages/add.js';
import { factsOfUser } from '../pages/user-pages.js';
import type { Counters } from './counters.js';
import { type Forgotten, hashSql } from './forgotten.js';
import { dropImportedCounts } from './imported-counts.js';
import { dropImportedRows } from './imported-rows.js';
import { lockCounts } from './revision.js';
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
    // The list comes first, so that no commit waits while Temporal is told of it.
    const watched = await run(`DELETE FROM watchlist WHERE kind = 'user' AND name = $1`);
    if (watched.rowCount) await announce();
    await lockCounts(transaction);
    await run(`
      INSERT INTO forgotten VALUES (${hashSql('$1')}, clock_timestamp() + interval '${MAX_FUTURE_MS} ms')
      ON CONFLICT (name_hash) DO UPDATE SET until = excluded.until`);
    const { rows } = await run('DELETE FROM users WHERE name = $1 RETURNING id');
    if (rows.length === 0) return { user: name, count: 0, events: 0 };
    const { id } = rows[0];
    const facts = await factsOfUser(transaction, id);
    await addFacts(transaction, facts.negated());
    const days = facts.days();
    await dropImportedCounts(transaction, id, days);
    await dropImportedRows(transaction, toStored(name), days);
    const events = await transaction.query(`DELETE FROM watched_events WHERE user_id = ${id}`);
    return { user: name, count: Number(facts.total()), events: events.rowCount ?? 0 };
  });
}
