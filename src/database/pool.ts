import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { messageOf, UsageError } from '../base/errors.js';
import { isPostgresUrl, POSTGRES_URL_ADVICE } from './url.js';

export type Pool = pg.Pool;
export type Transaction = pg.PoolClient;

const BEGIN = {
  read: 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY',
  // What a writer reads after it has waited for a lock must include the last holder's work.
  write: 'BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on',
};

const LOCKS = { migrations: 1, counts: 2, imports: 3, watchlist: 4 };
const LOCK_SPACE = 0x73746f6b;
const LOCK_RETRY_MS = 50;

/** Connects on demand, and lets the process end while idle. */
export function createPool(url: string): Pool {
  if (!isPostgresUrl(url))
    throw new UsageError(`STOCKTAKE_DATABASE_URL is a malformed URL. ${POSTGRES_URL_ADVICE}`);
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'stocktake',
    connectionTimeoutMillis: 20_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    allowExitOnIdle: true,
  });
  // A lost connection also fails the query that meets it. Unheard, these events would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  return pool;
}

/** A `read` sees one snapshot. Names need no schema inside, and a frozen process cannot hold it open. */
export async function transact<T>(
  pool: Pool,
  mode: keyof typeof BEGIN,
  work: (transaction: Transaction) => Promise<T>,
): Promise<T> {
  const client = await pool.connect().catch((error) => {
    throw new Error(
      `Cannot reach the reporting database (${messageOf(error)}). Check STOCKTAKE_DATABASE_URL.`,
    );
  });
  try {
    await client.query(`${BEGIN[mode]};
      SET LOCAL search_path = stocktake;
      SET LOCAL idle_in_transaction_session_timeout = '60s';
      SET LOCAL tcp_user_timeout = '60s';
      SET LOCAL work_mem = '64MB';
      SET LOCAL jit = off`);
    const result = await work(client);
    await client.query('COMMIT');
    client.release();
    return result;
  } catch (error) {
    // Closing rolls back, whatever state the connection is in.
    client.release(true);
    throw error;
  }
}

/**
 * Waits for a lock, which the transaction then holds to its end. It asks again rather than queue in the database,
 * where each waiting transaction of a frozen process would get the lock in turn and hold it to its time limit.
 */
export async function lock(transaction: Transaction, name: keyof typeof LOCKS): Promise<void> {
  const attempt = `SELECT WHERE pg_try_advisory_xact_lock(${LOCK_SPACE}, ${LOCKS[name]})`;
  while (!(await transaction.query(attempt)).rowCount) await sleep(LOCK_RETRY_MS);
}
