import { lock, type Transaction } from '../../database/pool.js';

/**
 * Every writer of counts, names or the ledger calls this first. Taking turns is what makes a look at the ledger
 * safe, and it rules out deadlocks. All commits wait meanwhile, so a writer that freezes is soon cut off.
 */
export async function lockCounts(transaction: Transaction): Promise<void> {
  await transaction.query(
    `SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL tcp_user_timeout = '15s'`,
  );
  await lock(transaction, 'counts');
  await transaction.query('UPDATE revision SET number = number + 1');
}

/** Two snapshots with the same revision have the same ledger, names and forgotten users. The rest are the last ids. */
export async function readRevision(
  transaction: Transaction,
): Promise<{ revision: string; users: number; actions: number }> {
  const last = (table: string): string => `(SELECT coalesce(max(id), 0) FROM ${table}) AS ${table}`;
  return (
    await transaction.query(`SELECT number AS revision, ${last('users')}, ${last('actions')} FROM revision`)
  ).rows[0];
}
