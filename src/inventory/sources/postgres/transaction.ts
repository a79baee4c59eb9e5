import pg from 'pg';
import { translateError } from './errors.js';
import type { Server } from './server.js';

export interface TransactionLimits {
  /** For each statement. */
  seconds: number;
  /** For the whole transaction, on our side. */
  signal?: AbortSignal;
}

const CONNECT_TIMEOUT_MS = 8000;
/** How much longer than a statement's limit the server waits for a client that has gone quiet. */
export const GRACE_SECONDS = 15;

/** Runs `work` in one read-only snapshot, on a connection of its own. */
export async function inSnapshot<T>(
  server: Server,
  work: (client: pg.Client) => Promise<T>,
  { seconds, signal = AbortSignal.timeout((seconds + GRACE_SECONDS) * 1000) }: TransactionLimits = {
    seconds: 30,
  },
): Promise<T> {
  signal.throwIfAborted();
  const client = new pg.Client({
    application_name: 'stocktake',
    ...server.config,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
  });
  // The query that is running reports the same error; unheard here, it would end the process.
  client.on('error', () => {});
  // After a broken COPY, ROLLBACK hangs. Closing the socket is the one way out that always works.
  const disconnect = (): void => void client.connection.stream.destroy();
  signal.addEventListener('abort', disconnect);
  try {
    await client.connect();
    await client.query(beginStatements(seconds));
    const result = await work(client);
    await client.query('ROLLBACK');
    await client.end();
    return result;
  } catch (error) {
    disconnect();
    throw translateError(signal.aborted ? signal.reason : error, server.label);
  } finally {
    signal.removeEventListener('abort', disconnect);
  }
}

/** SET LOCAL, because a pooler drops start-up options and hands a session's settings to other clients. */
function beginStatements(seconds: number): string {
  const quiet = Math.ceil((seconds + GRACE_SECONDS) * 1000);
  const settings = {
    // Makes row-level security an error instead of a short report.
    row_security: 'off',
    statement_timeout: Math.ceil(seconds * 1000),
    lock_timeout: 10_000,
    // A frozen worker cannot keep its own deadline, so the server keeps one too.
    idle_in_transaction_session_timeout: quiet,
    tcp_user_timeout: quiet,
    // One reader is one server process.
    max_parallel_workers_per_gather: 0,
    jit: 'off',
    // A timestamp without a zone is taken as UTC.
    timezone: 'UTC',
  };
  const sets = Object.entries(settings).map(([name, value]) => `SET LOCAL ${name} = '${value}'`);
  return ['BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', ...sets].join('; ');
}
