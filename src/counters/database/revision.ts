import { lock, type Transaction } from '../../database/pool.js';

/**
 * Every writer of counts, names or the ledger calls this first. Taking turns is what makes a look at the ledger
 * safe, and it rules out deadlocks. All commits wait meanwhile, so a writer that freezes is soon cut off.
 */
export async function lockCounts(transaction: Transaction): Promise<void> {
  await transaction.query(`SET LOCAL idle_in_transaction_session_timeout = '15s'`);
  await lock(transaction, 'counts');
  await transaction.query('UPDATE revision SET number = number + 1');
}

/** Two snapshots with the same revision have the same ledger, names and forgotten users. */
export async function readRevision(transaction: Transaction): Promise<string> {
  return (await transaction.query('SELECT number FROM revision')).rows[0].number;
}
