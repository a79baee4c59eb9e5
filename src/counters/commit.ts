import { lock, type Pool, type Transaction, transact } from '../database/pool.js';
import { type Batch, type Counts, decodeBody, emptyCounts } from './batch.js';
import type { CheckedEvent } from './event.js';
import { isForgottenSql } from './forget.js';
import { enterBatches, newBatches } from './ledger.js';
import { ADD_TO_ROLLUPS } from './rollups.js';
import { sliceOf } from './slices.js';
import { openStaging, stage } from './staging.js';
import { loadWatchFilter } from './watchlist.js';

/**
 * Adds the batches that the ledger lacks, and enters them there, in one transaction. Returns how many.
 * Writers take turns: the lock is what makes the look at the ledger safe, and it rules out deadlocks.
 */
export function commitBatches(pool: Pool, batches: Batch[], sliceSeconds: number): Promise<number> {
  return transact(pool, 'write', async (transaction) => {
    await lock(transaction, 'counts');
    const fresh = await newBatches(transaction, batches);
    if (fresh.length === 0) return 0;
    await enterBatches(transaction, fresh);
    const counts = emptyCounts();
    addBatches(counts, fresh, sliceSeconds, await loadWatchFilter(transaction));
    await openStaging(transaction);
    await stage(transaction, counts);
    await commitStaged(transaction, sliceSeconds);
    return fresh.length;
  });
}

/** Adds up the batches' contents, and keeps whole only the events that are watched. */
export function addBatches(
  { tally, events }: Counts,
  batches: Batch[],
  sliceSeconds: number,
  isWatched: (event: CheckedEvent) => boolean,
): void {
  for (const batch of batches) {
    const body = decodeBody(batch);
    for (const [time, action, users, counts] of body.columns) {
      const slice = sliceOf(time, sliceSeconds);
      for (let index = 0; index < users.length; index++)
        tally.add(slice, users[index] as string, action, counts[index] as number);
    }
    for (const event of body.events) {
      if (isWatched(event)) events.push(event);
      else tally.add(sliceOf(event.time, sliceSeconds), event.user, event.action, event.count);
    }
  }
}

/** Moves what is staged into the tables. It is the only code that adds to them. */
export async function commitStaged(transaction: Transaction, sliceSeconds: number): Promise<void> {
  await lock(transaction, 'counts');
  const named = 'staged JOIN users u ON u.name = user_name JOIN actions a ON a.name = action_name';
  await transaction.query(`
    SET LOCAL enable_mergejoin = off; -- With stale statistics it would sort by name, which is slow.
    DELETE FROM staged WHERE ${isForgottenSql('user_name', 'to_timestamp(epoch_ms / 1000.0)')};
    ANALYZE staged (user_name, action_name);
    ${addNamesSql('users', 'user_name')};
    ${addNamesSql('actions', 'action_name')};

    INSERT INTO watched_events (time, user_id, action_id, count, detail)
    SELECT to_timestamp(epoch_ms / 1000.0), u.id, a.id, count, detail FROM ${named}
    WHERE watched ORDER BY staged.ctid;

    WITH cells AS (
      SELECT to_timestamp(slice * ${sliceSeconds}) AS time, user_id, action_id, count
      FROM (
        SELECT epoch_ms / ${sliceSeconds * 1000} AS slice, u.id AS user_id, a.id AS action_id,
          capped(sum(count)) AS count
        FROM ${named} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
      ) sums
    ), ${ADD_TO_ROLLUPS}
    INSERT INTO slice_counts AS old SELECT * FROM cells
    ON CONFLICT (user_id, time, action_id) DO UPDATE SET count = capped(old.count::numeric + excluded.count)`);
}

function addNamesSql(table: string, column: string): string {
  return `
    INSERT INTO ${table} (name)
    SELECT name FROM (SELECT DISTINCT ${column} AS name FROM staged) seen
    WHERE NOT EXISTS (SELECT FROM ${table} known WHERE known.name = seen.name)`;
}
