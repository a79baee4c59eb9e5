import pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { findRedefined, type UsedRelation, usedRelations } from './redefinitions.js';
import { type Server, withConnection } from './server.js';

export interface TransactionOptions {
  /** For each statement. */
  seconds?: number;
  /** For the whole transaction, on our side. */
  signal?: AbortSignal;
  /** The user's SQL that the work runs, if it matters that the functions which it calls stay the same. */
  statements?: string;
  /** Runs before the snapshot is taken, and on the same server even behind a load balancer or a pooler. */
  before?(client: pg.Client): Promise<void>;
  /** The result decides no row of a report, so it needs no proof, which costs more than most small queries. */
  unproven?: boolean;
}

/** How much longer than a statement's limit the server waits for a client that has gone quiet. */
export const GRACE_SECONDS = 15;

/** A transaction whose snapshot proves older than the catalog is begun this many times in all. */
const MOST_SNAPSHOTS = 10;

/** The SQLSTATE classes of statements that are not supported, hold a bad value, or name what is missing or forbidden. */
const REFUSED = /^(0A|22|3F|42)/;

class RedefinedError extends Error {}

/**
 * Runs `work` in one read-only snapshot, on a connection of its own, and proves that what it saw is what the tables
 * held. If it is not, `work` is run again. So before `work` does anything that cannot be repeated, it calls
 * `confirm`, which proves the same of all that it has seen so far. After that, a change is an error.
 */
export function inSnapshot<T>(
  server: Server,
  work: (client: pg.Client, confirm: () => Promise<void>) => Promise<T>,
  {
    seconds = 30,
    signal = AbortSignal.timeout((seconds + GRACE_SECONDS) * 1000),
    statements = '',
    before,
    unproven,
  }: TransactionOptions = {},
): Promise<T> {
  return withConnection(server, signal, async (client) => {
    let used: UsedRelation[] = [];
    await client.query(beginStatements(seconds));
    if (before) {
      await before(client);
      await beginAgain(client, seconds, used);
    }
    for (let snapshots = 1; ; snapshots++) {
      let proven: Set<number> | undefined;
      const confirm = async (): Promise<void> => {
        used = await usedRelations(client);
        // Our lock on a proven relation keeps out every change that could mislead us.
        const name = await findRedefined(
          client,
          used.filter(({ oid }) => !proven?.has(oid)),
          statements,
        );
        if (name) throw new RedefinedError(`${server.label}: ${name} was changed while it was being read.`);
        proven = new Set(used.map(({ oid }) => oid));
      };
      try {
        const result = await work(client, confirm).catch(async (error) => {
          // A bucket, say, may only seem to be missing.
          if (error instanceof PermanentError && !proven) await confirm();
          throw error;
        });
        if (!unproven) await confirm();
        await client.query('ROLLBACK');
        return result;
      } catch (error) {
        if (!(error instanceof RedefinedError) || proven || snapshots === MOST_SNAPSHOTS) throw error;
        await beginAgain(client, seconds, used);
      }
    }
  });
}

/**
 * A query takes the snapshot before it waits for its locks, so under constant maintenance every snapshot would be
 * too old. LOCK takes none, and so goes first once we know which relations the work uses.
 */
async function beginAgain(client: pg.Client, seconds: number, used: UsedRelation[]): Promise<void> {
  // In one message, so that a pooler keeps us on the same server.
  await client.query(`ROLLBACK; ${beginStatements(seconds)}`);
  const names = used.filter(({ lockable }) => lockable).map(({ name }) => name);
  // One may have been dropped by now.
  if (names.length > 0) await tryQuery(client, `LOCK ${names} IN ACCESS SHARE MODE`);
}

/** Runs a statement that the work can do without. If the server refuses it, the transaction goes on. */
export async function tryQuery<Row extends pg.QueryResultRow>(
  client: pg.Client,
  statement: string,
): Promise<Row[] | undefined> {
  await client.query('SAVEPOINT trying');
  try {
    return (await client.query<Row>(statement)).rows;
  } catch (error) {
    if (!(error instanceof pg.DatabaseError) || !REFUSED.test(error.code ?? '')) throw error;
    await client.query('ROLLBACK TO trying');
    return undefined;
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
