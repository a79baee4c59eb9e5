import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { Client, clientConfigs, disconnect, firstAccepted } from './connect.js';
import { diagnose, type Fixes, isServerError } from './errors.js';
import { addressOf, parseUrl } from './url.js';

export type Transaction = pg.PoolClient;

/** Connections to the reporting database. */
export interface Pool {
  /** How messages name it. */
  label: string;
  connect(): Promise<Transaction>;
  /** One statement, outside any transaction. */
  query(sql: string, values?: unknown[]): Promise<pg.QueryResult>;
  end(): Promise<void>;
  /** Set by `rehearse`: the transaction that all others are part of. */
  rehearsal?: Transaction;
}

const BEGIN = {
  read: 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY',
  // What a writer reads after it has waited for a lock must include the last holder's work.
  write: 'BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on',
};

const FIXES: Fixes = [
  [
    /^25006/,
    'It is a standby, or read-only for this role. Counting needs the primary, and a role that may write.',
  ],
  [
    /^42501 .*for database/,
    'Grant the role CREATE on the database, or make it the owner of a schema "stocktake".',
  ],
  [/^42501 .*for schema/, 'Grant the role USAGE and CREATE on the schema "stocktake".'],
  [
    /^42501 must be owner/,
    'An upgrade changes the tables, so run Stocktake once as the role that owns them.',
  ],
  [/^42501/, 'Grant the role SELECT, INSERT, UPDATE and DELETE on all tables in the schema "stocktake".'],
  [/^55000 .*replica identity/, 'Give that table its primary key back, or take it out of the publication.'],
];

/** How long a transaction waits to begin: for a connection, a place in a full pool, or a server that is starting. */
const BEGIN_SECONDS = 20;
const BEGIN_RETRY_MS = 250;
const LOCKS = { migrations: 1, counts: 2, imports: 3, watchlist: 4 };
const LOCK_SPACE = 0x73746f6b;
const LOCK_RETRY_MS = 50;

/** Connects on demand, and lets the process end while idle. */
export function createPool(url: string): Pool {
  const parameters = parseUrl(url, 'STOCKTAKE_DATABASE_URL');
  const server = { label: `the reporting database at ${addressOf(parameters)}`, parameters };
  const pools = clientConfigs(server, BEGIN_SECONDS).map((config) =>
    // The pool repeats the errors of its idle clients. Unheard, they would end the process.
    new pg.Pool({ ...config, Client, allowExitOnIdle: true }).on('error', () => {}),
  );
  return {
    label: server.label,
    connect: () => firstAccepted(server, pools, (pool) => pool.connect()),
    query: (sql, values) => firstAccepted(server, pools, (pool) => pool.query(sql, values)),
    end: async () => void (await Promise.all(pools.map((pool) => pool.end()))),
  };
}

/**
 * A `read` sees one snapshot. Names need no schema inside, and a frozen process cannot hold it open. No failure of the
 * database is a PermanentError, because a worker must keep its counts until even a lasting one has been put right.
 */
export async function transact<T>(
  pool: Pool,
  mode: keyof typeof BEGIN,
  work: (transaction: Transaction) => Promise<T>,
): Promise<T> {
  if (pool.rehearsal) return work(pool.rehearsal);
  const client = await begin(pool, mode);
  try {
    const result = await work(client);
    await client.query('COMMIT');
    client.release();
    return result;
  } catch (error) {
    // Closing rolls back, whatever state the connection is in.
    client.release(true);
    throw isServerError(error) ? new Error(diagnose(error, `In ${pool.label}`, FIXES).message) : error;
  }
}

/** Gives `work` a pool whose transactions all run for real, and are then rolled back together. */
export function rehearse<T>(pool: Pool, signal: AbortSignal, work: (pool: Pool) => Promise<T>): Promise<T> {
  return transact(pool, 'write', async (rehearsal) => {
    const cut = (): void => disconnect(rehearsal);
    signal.addEventListener('abort', cut);
    try {
      await rehearsal.query('SAVEPOINT rehearsal');
      const result = await work({ ...pool, rehearsal });
      await rehearsal.query('ROLLBACK TO rehearsal');
      return result;
    } finally {
      signal.removeEventListener('abort', cut);
    }
  });
}

async function begin(pool: Pool, mode: keyof typeof BEGIN): Promise<Transaction> {
  const deadline = Date.now() + BEGIN_SECONDS * 1000;
  for (;;) {
    let client: Transaction | undefined;
    try {
      client = await pool.connect();
      await client.query(`${BEGIN[mode]};
        SET LOCAL search_path = stocktake;
        SET LOCAL datestyle = ISO;
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SET LOCAL tcp_user_timeout = '60s';
        SET LOCAL work_mem = '64MB';
        SET LOCAL jit = off`);
      return client;
    } catch (error) {
      client?.release(true);
      const { message, lasting } = diagnose(error, `Cannot reach ${pool.label} (STOCKTAKE_DATABASE_URL)`);
      // Where nothing answers, the address is as likely to be wrong, so the caller is told at once.
      if (lasting || !isServerError(error) || Date.now() > deadline) throw new Error(message);
      await sleep(BEGIN_RETRY_MS * (0.5 + Math.random()));
    }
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
