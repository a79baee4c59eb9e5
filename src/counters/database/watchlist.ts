import { messageOf, UsageError } from '../../base/errors.js';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { type CheckedEvent, checkName } from '../event.js';
import type { Policy, Watchlist, WatchlistChange } from '../policy.js';
import { type Counters, findRing } from './counters.js';
import { fromStored, toStored } from './stored-text.js';

export type PublishPolicy = (policy: Policy) => Promise<void>;

/** Every client fetches the whole list every few seconds. */
const MAX_WATCHLIST_BYTES = 256 * 1024;

export function listWatchlist({ pool }: Counters): Promise<Watchlist> {
  return transact(pool, 'read', readWatchlist);
}

async function readWatchlist(transaction: Transaction): Promise<Watchlist> {
  const { rows } = await transaction.query(`SELECT kind, name FROM watchlist WHERE until IS NULL ORDER BY 2`);
  const named = (kind: string): string[] =>
    rows.filter((row) => row.kind === kind).map((row) => fromStored(row.name));
  return { users: named('user'), actions: named('action') };
}

/** Tells whether an event is to be stored in full. */
export async function loadWatchFilter(transaction: Transaction): Promise<(event: CheckedEvent) => boolean> {
  const { rows } = await transaction.query<{ kind: 'user' | 'action'; name: string; until: Date | null }>(
    'SELECT kind, name, until FROM watchlist',
  );
  if (rows.length === 0) return () => false;
  const ends = { user: new Map<string, number>(), action: new Map<string, number>() };
  for (const { kind, name, until } of rows) ends[kind].set(fromStored(name), until?.getTime() ?? Infinity);
  return ({ time, user, action }) =>
    time < (ends.user.get(user) ?? 0) || time < (ends.action.get(action) ?? 0);
}

/** Changes the list and tells clients, or does neither. */
export function changeWatchlist(
  counters: Counters,
  verb: 'add' | 'remove',
  { users = [], actions = [] }: WatchlistChange,
  publish: PublishPolicy,
): Promise<Watchlist> {
  const kinds = [...users.map(() => 'user' as const), ...actions.map(() => 'action' as const)];
  const names = [...users, ...actions].map((name, index) =>
    toStored(checkName(kinds[index] ?? 'user', name)),
  );
  const entries = 'SELECT DISTINCT * FROM unnest($1::text[], $2::text[])';
  return withWatchlist(counters, publish, async (transaction, announce) => {
    const run = (sql: string): Promise<unknown> => transaction.query(sql, [kinds, names]);
    if (verb === 'add') {
      await run(`DELETE FROM watchlist WHERE (kind, name) IN (${entries})`);
      await run(`INSERT INTO watchlist (kind, name) ${entries}`);
    } else {
      await run(`UPDATE watchlist SET until = least(until, now()) WHERE (kind, name) IN (${entries})`);
    }
    return announce();
  });
}

/**
 * A transaction that may change the list, and then calls `announce`. Workers discard the details that nobody
 * watches, but nothing brings back those that a client left out. So clients hear of additions before the commit and
 * of removals after it, and whatever fails in between, they send all that the database expects.
 */
export async function withWatchlist<T>(
  counters: Counters,
  publish: PublishPolicy,
  work: (transaction: Transaction, announce: () => Promise<Watchlist>) => Promise<T>,
): Promise<T> {
  let isAnnounced = false;
  const result = await transact(counters.pool, 'write', async (transaction) => {
    await lock(transaction, 'watchlist');
    const before = await readWatchlist(transaction);
    return work(transaction, async () => {
      const after = await readWatchlist(transaction);
      if (Buffer.byteLength(JSON.stringify(after)) > MAX_WATCHLIST_BYTES)
        throw new UsageError(
          `The watchlist holds at most ${MAX_WATCHLIST_BYTES / 1024} KiB of names. Remove some.`,
        );
      const either = (kind: keyof Watchlist): string[] => [...new Set([...after[kind], ...before[kind]])];
      const { sliceSeconds } = await findRing(counters, transaction);
      await publish({ users: either('users'), actions: either('actions'), sliceSeconds });
      isAnnounced = true;
      return after;
    });
  }).catch(async (error) => {
    if (isAnnounced) await publishWatchlist(counters, publish).catch(() => {});
    throw error;
  });
  if (isAnnounced)
    await publishWatchlist(counters, publish).catch((error) => {
      throw new Error(
        `The change is made, but clients will hear of it only from a worker, within a minute (${messageOf(error)}).`,
      );
    });
  return result;
}

/** Tells clients what the database has. The lock makes sure that the list published last is the one committed last. */
export function publishWatchlist(counters: Counters, publish: PublishPolicy): Promise<void> {
  return transact(counters.pool, 'write', async (transaction) => {
    await lock(transaction, 'watchlist');
    const { sliceSeconds } = await findRing(counters, transaction);
    await publish({ ...(await readWatchlist(transaction)), sliceSeconds });
  });
}
