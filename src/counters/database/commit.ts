import { type Pool, type Transaction, transact } from '../../database/pool.js';
import { addBatches, type Batch, emptyCounts } from '../batch.js';
import { isForgottenSql } from './forgotten.js';
import { enterBatches, newBatches } from './ledger.js';
import { lockCounts } from './revision.js';
import { ADD_TO_ROLLUPS } from './rollups.js';
import { openStaging } from './staging.js';
import { loadWatchFilter } from './watchlist.js';

/** Adds the batches that the ledger lacks, and enters them there, in one transaction. Returns how many. */
export async function commitBatches(pool: Pool, batches: Batch[], sliceSeconds: number): Promise<number> {
  const committed = await transact(pool, 'write', async (transaction) => {
    const fresh = await newBatches(transaction, batches);
    if (fresh.length === 0) return 0;
    const counts = emptyCounts();
    addBatches(counts, fresh, sliceSeconds, await loadWatchFilter(transaction));
    const stage = await openStaging(transaction);
    await stage(counts);

    // All of this process's own work is done before it holds others up, so the ledger needs a second look.
    await lockCounts(transaction);
    if ((await newBatches(transaction, fresh)).length < fresh.length) return 'overtaken';
    await enterBatches(transaction, fresh);
    await commitStaged(transaction, sliceSeconds);
    return fresh.length;
  });
  return committed === 'overtaken' ? commitBatches(pool, batches, sliceSeconds) : committed;
}

/** Moves what is staged into the tables. It is the only code that adds to them. Call `lockCounts` first. */
export async function commitStaged(transaction: Transaction, sliceSeconds: number): Promise<void> {
  const named = 'staged JOIN users u ON u.name = user_name JOIN action_ids a USING (action_number)';
  const actionIds =
    'action_ids AS MATERIALIZED (SELECT action_number, id FROM staged_actions JOIN actions USING (name))';
  const forgotten = await transaction.query(
    `DELETE FROM staged WHERE ${isForgottenSql('user_name', 'to_timestamp(epoch_ms / 1000.0)')}`,
  );
  if (forgotten.rowCount)
    await transaction.query(
      'DELETE FROM staged_actions a WHERE NOT EXISTS (SELECT FROM staged WHERE action_number = a.action_number)',
    );
  await transaction.query(`
    SET LOCAL enable_mergejoin = off; -- With stale statistics it would sort by name, which is slow.
    ANALYZE staged (user_name, action_number, watched), staged_actions (action_number);
    ${addNamesSql('users', 'SELECT DISTINCT user_name FROM staged')};
    ${addNamesSql('actions', 'SELECT DISTINCT name FROM staged_actions')};

    WITH ${actionIds}
    INSERT INTO watched_events (time, user_id, action_id, count, detail)
    SELECT to_timestamp(epoch_ms / 1000.0), u.id, a.id, count, detail FROM ${named}
    WHERE watched ORDER BY staged.ctid;

    WITH ${actionIds}, cells AS (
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

function addNamesSql(table: string, distinct: string): string {
  return `
    INSERT INTO ${table} (name)
    SELECT name FROM (${distinct}) seen (name)
    WHERE NOT EXISTS (SELECT FROM ${table} known WHERE known.name = seen.name)`;
}
