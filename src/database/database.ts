import { fileURLToPath } from 'node:url';
import Postgrator from 'postgrator';
import { PermanentError, UsageError } from '../base/errors.js';
import { createPool, lock, type Pool, type Transaction, transact } from './pool.js';

const MIGRATIONS = fileURLToPath(new URL('../../migrations/', import.meta.url));
const OLDEST_POSTGRES = 14;
/** Postgrator's own table, and its schema. Even with IF NOT EXISTS, CREATE SCHEMA needs CREATE on the database. */
const PREPARE = `
  DO $$ BEGIN
    IF to_regnamespace('stocktake') IS NULL THEN CREATE SCHEMA stocktake; END IF;
    IF to_regclass('stocktake.migrations') IS NULL THEN
      CREATE TABLE stocktake.migrations (version bigint PRIMARY KEY, name text, md5 text, run_at timestamptz);
      INSERT INTO stocktake.migrations VALUES (0);
    END IF;
  END $$`;

/** The reporting database, brought up to date. The caller ends the pool. */
export async function openDatabase(url: string | undefined): Promise<Pool> {
  if (!url)
    throw new UsageError(
      'No reporting database is set. Set STOCKTAKE_DATABASE_URL. Commands find that of "stocktake dev" by themselves; an app needs the variables in its services.env.',
    );
  const pool = createPool(url);
  try {
    await bringUpToDate(pool);
    return pool;
  } catch (error) {
    await pool.end();
    throw error;
  }
}

export async function bringUpToDate(pool: Pool): Promise<void> {
  // Looking first lets a read-only role or a standby serve queries.
  if (await transact(pool, 'read', isBehind)) await transact(pool, 'write', migrate);
}

/** Postgrator would take a table that the role may not read for one that is not there. */
async function versionOf(transaction: Transaction): Promise<number | undefined> {
  if (!(await transaction.query(`SELECT WHERE to_regclass('stocktake.migrations') IS NOT NULL`)).rowCount)
    return undefined;
  return (await transaction.query('SELECT max(version)::int AS version FROM migrations')).rows[0].version;
}

async function isBehind(transaction: Transaction): Promise<boolean> {
  const [found, known] = [(await versionOf(transaction)) ?? 0, await migratorOf(transaction).getMaxVersion()];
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
  await transaction.query(PREPARE);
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
