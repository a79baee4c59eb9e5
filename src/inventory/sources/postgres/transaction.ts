import type pg from 'pg';
import { type Server, withConnection } from './server.js';

export interface TransactionLimits {
  /** For each statement. */
  seconds: number;
  /** For the whole transaction, on our side. */
  signal?: AbortSignal;
}

/** How much longer than a statement's limit the server waits for a client that has gone quiet. */
export const GRACE_SECONDS = 15;

/** Runs `work` in one read-only snapshot, on a connection of its own. */
export function inSnapshot<T>(
  server: Server,
  work: (client: pg.Client) => Promise<T>,
  { seconds, signal = AbortSignal.timeout((seconds + GRACE_SECONDS) * 1000) }: TransactionLimits = {
    seconds: 30,
  },
): Promise<T> {
  return withConnection(server, signal, async (client) => {
    await client.query(beginStatements(seconds));
    const result = await work(client);
    await client.query('ROLLBACK');
    return result;
  });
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
