import { fileURLToPath } from 'node:url';
import Postgrator from 'postgrator';
import { PermanentError, UsageError } from '../base/errors.js';
import { createPool, lock, type Pool, type Transaction, transact } from './pool.js';

const MIGRATIONS = fileURLToPath(new URL('../../migrations/', import.meta.url));
const OLDEST_POSTGRES = 14;

/** The reporting database, brought up to date. The caller ends the pool. */
export async function openDatabase(url: string | undefined): Promise<Pool> {
  if (!url)
    throw new UsageError(
      'No reporting database is set. Set STOCKTAKE_DATABASE_URL. Commands find that of "stocktake dev" by themselves; an app needs the variables in its services.env.',
    );
  const pool = createPool(url);
  try {
    // Looking first lets a read-only role or a standby serve queries.
    if (await transact(pool, 'read', isBehind)) await transact(pool, 'write', migrate);
    return pool;
  } catch (error) {
    await pool.end();
    throw error;
  }
}

async function isBehind(transaction: Transaction): Promise<boolean> {
  const migrator = migratorOf(transaction);
  const [found, known] = [await migrator.getDatabaseVersion(), await migrator.getMaxVersion()];
  if (found > known)
    throw new PermanentError(
      `The reporting database is at version ${found}, and this Stocktake knows only ${known}. Upgrade Stocktake.`,
    );
  return found < known;
}

async function migrate(transaction: Transaction): Promise<void> {
  const { rows } = await transaction.query(
    `SELECT current_setting('server_version_num')::int AS version, current_setting('server_encoding') AS encoding`,
  );
  if (rows[0].version < OLDEST_POSTGRES * 10_000)
    throw new PermanentError(`The reporting database needs PostgreSQL ${OLDEST_POSTGRES} or later.`);
  // In any other, one name that it cannot spell would fail every commit.
  if (!['UTF8', 'SQL_ASCII'].includes(rows[0].encoding))
    throw new PermanentError(
      `The reporting database is in ${rows[0].encoding}. Create it with ENCODING 'UTF8'.`,
    );
  await lock(transaction, 'migrations');
  if (await isBehind(transaction)) await migratorOf(transaction).migrate();
}

function migratorOf(transaction: Transaction): Postgrator {
  const folder = MIGRATIONS.replaceAll('\\', '/').replace(/[*?[\]{}()]/g, '\\$&');
  return new Postgrator({
    driver: 'pg',
    migrationPattern: `${folder}*.sql`,
    schemaTable: 'stocktake.migrations',
    newline: 'LF',
    execQuery: (sql) => transaction.query(sql),
    execSqlScript: async (sql) => void (await transaction.query(sql)),
  });
}
