// A real primary and standby stand in for Aurora: their WAL functions are replaced by ones that raise its errors.
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../../src/local/postgres.js';
import { eventually, tempDir } from '../../../support/index.js';
import { readSource } from '../../../support/read-source.js';
import { sql } from '../../../support/sharded-store.js';

const replaced = (name, type) => `
  ALTER FUNCTION ${name} RENAME TO real_${name};
  CREATE FUNCTION pg_catalog.${name}() RETURNS ${type} LANGUAGE plpgsql
    AS $$ BEGIN RAISE feature_not_supported USING MESSAGE = 'Function is currently not supported for Aurora'; END $$;`;

test('a reader is read, says as of when, and as a replica is waited for', async () => {
  const writer = await startPostgres({ dir: tempDir(), settings: { fsync: false } });
  onTestFinished(() => writer.stop());
  await sql(
    writer.url,
    `${replaced('pg_current_wal_lsn', 'pg_lsn')} ${replaced('pg_last_wal_replay_lsn', 'pg_lsn')}
     ${replaced('pg_last_xact_replay_timestamp', 'timestamptz')}
     CREATE TABLE files AS SELECT 'a' AS key; CREATE TABLE lag AS SELECT 3600000::real AS ms`,
  );
  const reader = await startPostgres({ dir: tempDir(), standbyOf: writer.url, settings: { fsync: false } });
  onTestFinished(() => reader.stop());
  const objects = 'SELECT key FROM files';
  const age = async () => {
    const { facts } = await readSource({ url: reader.url, objects });
    return Date.now() - Date.parse(facts.asOf);
  };
  // Until the server tells its lag, the last checkpoint is what is certain.
  expect(await age()).toBeLessThan(3_600_000);

  await sql(
    writer.url,
    `CREATE FUNCTION aurora_replica_status() RETURNS TABLE (replica_lag_in_msec real) LANGUAGE sql AS 'TABLE lag'`,
  );
  await eventually(async () => expect(await age()).toBeGreaterThanOrEqual(3_600_000));
  const settings = { url: writer.url, objects, replicas: { 0: reader.url } };
  await expect(readSource(settings)).rejects.toThrow('has not yet replayed');
  await sql(writer.url, "INSERT INTO files VALUES ('b'); UPDATE lag SET ms = 0");
  expect((await eventually(() => readSource(settings))).keys).toEqual(['a', 'b']);
});
