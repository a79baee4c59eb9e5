import { type Pool, type Transaction, transact } from '../../database/pool.js';
import type { Batch } from '../batch.js';
import { addFacts } from '../pages/add.js';
import { sliceOf } from '../slices.js';
import { enterBatches, newBatches } from './ledger.js';
import { NamedFacts, withIds, withoutForgotten } from './named-facts.js';
import { findNames, numberNames } from './names.js';
import { lockCounts } from './revision.js';
import { addWatchedEvents } from './watched-events.js';
import { loadWatchFilter } from './watchlist.js';

/** Adds the batches that the ledger lacks, and enters them there, in one transaction. Returns how many. */
export async function commitBatches(pool: Pool, batches: Batch[], sliceSeconds: number): Promise<number> {
  const committed = await transact(pool, 'write', async (transaction) => {
    const fresh = await newBatches(transaction, batches);
    if (fresh.length === 0) return 0;
    const contents = new NamedFacts();
    contents.addBatches(fresh, sliceSeconds);

    // The batches are decoded before this process holds others up, so the ledger needs a second look.
    await lockCounts(transaction);
    if ((await newBatches(transaction, fresh)).length < fresh.length) return 'overtaken';
    await enterBatches(transaction, fresh);
    await addContents(transaction, contents, sliceSeconds);
    return fresh.length;
  });
  return committed === 'overtaken' ? commitBatches(pool, batches, sliceSeconds) : committed;
}

async function addContents(
  transaction: Transaction,
  contents: NamedFacts,
  sliceSeconds: number,
): Promise<void> {
  const { ids: userIds, forgottenUntil } = await findNames(transaction, 'users', contents.users.names);
  const { ids: actionIds } = await findNames(transaction, 'actions', contents.actions.names);
  const ids = { users: userIds, actions: actionIds };
  const facts = withoutForgotten(contents.facts.facts(), forgottenUntil);
  for (const table of ['users', 'actions'] as const) {
    const isUsed = new Uint8Array(ids[table].length);
    for (const place of facts[table]) isUsed[place] = 1;
    const isWanted = (place: number): boolean => isUsed[place] === 1;
    for (const statement of await numberNames(
      transaction,
      table,
      contents[table].names,
      ids[table],
      isWanted,
    ))
      await transaction.query(statement);
  }
  await addFacts(transaction, withIds(facts, ids.users, ids.actions));

  const isWatched = await loadWatchFilter(transaction);
  const watched = contents.events.filter(isWatched).flatMap((event) => {
    const [user, action] = [contents.users.numberOf(event.user), contents.actions.numberOf(event.action)];
    if (sliceOf(event.time, sliceSeconds) <= (forgottenUntil.get(user) ?? 0)) return [];
    return { ...event, user: ids.users[user] as number, action: ids.actions[action] as number };
  });
  await addWatchedEvents(transaction, watched);
}
