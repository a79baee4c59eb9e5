import pg from 'pg';
import { expect, test } from 'vitest';
import { buildJob } from '../../../../src/inventory/job/build.js';
import { WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { wholeRows } from '../../../../src/inventory/rows/batches.js';
import { postgresSource } from '../../../../src/inventory/sources/postgres/index.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { createDatabase } from '../../../support/index.js';
import { onceBlocking } from '../../../support/locks.js';
import { readSource } from '../../../support/read-source.js';
import { sql } from '../../../support/sharded-store.js';

const ROWS = 100;
const fill = (table) => `INSERT INTO ${table} SELECT generate_series(1, ${ROWS})`;
const TABLE = `CREATE TABLE t (k int); ${fill('t')}`;
const TWO_TABLES = `CREATE TABLE a (k int); CREATE TABLE b (k int); ${fill('a')}`;
const MOVE = 'INSERT INTO b TABLE a; DELETE FROM a';
const PARTITIONED = `CREATE TABLE t (k int) PARTITION BY RANGE (k); CREATE TABLE rest PARTITION OF t DEFAULT;
  CREATE TABLE old PARTITION OF t FOR VALUES FROM (1) TO (30); ${fill('t')}`;
const reader = (table) =>
  `CREATE OR REPLACE FUNCTION keys() RETURNS TABLE (k int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE ${table}; END'`;

async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  return client;
}

/** Reads a source as one group, and counts its rows. `meanwhile` runs once rows are coming. */
async function countRows(settings, meanwhile = async () => {}) {
  const chunks = [];
  await postgresSource(settings).read({
    job: buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } }),
    group: { shard: 0, regions: [WHOLE_BUCKET], rows: 0 },
    fields: fieldsNamed(['Key']),
    facts: { fields: [] },
    write: async (bytes) => void (chunks.push(bytes) === 1 && (await meanwhile())),
    signal: new AbortController().signal,
  });
  return wholeRows(Buffer.concat(chunks), -1).rows;
}

/** Commits `change` after a reader has taken its snapshot, while it waits for the lock on a table called gate. */
async function commitUnderReader(url, change, read) {
  const admin = await connect(url);
  await admin.query(`BEGIN; LOCK gate; ${change}`);
  const reading = read().catch((error) => error);
  await onceBlocking(admin, 'COMMIT');
  await admin.end();
  return reading;
}

async function gatedSource(tables, from) {
  const url = await createDatabase();
  await sql(url, `CREATE TABLE gate AS SELECT; ${tables}`);
  return { url, objects: `SELECT k AS key FROM gate, ${from}` };
}

test.concurrent.each([
  ['a rewrite', TABLE, 'ALTER TABLE t ALTER k TYPE bigint'],
  ['a truncation and refill', TABLE, `TRUNCATE t; ${fill('t')}`],
  ['a new table', TABLE, 'ALTER TABLE t RENAME TO old; CREATE TABLE t AS TABLE old'],
  [
    'a swap of tables',
    `${TABLE}; CREATE TABLE b (k int)`,
    `${fill('b')}; ALTER TABLE t RENAME TO a; ALTER TABLE b RENAME TO t`,
  ],
  [
    'a swap of columns',
    `${TABLE}; ALTER TABLE t ADD j int`,
    'UPDATE t SET j = k; ALTER TABLE t DROP k; ALTER TABLE t RENAME j TO k',
  ],
  [
    'a swap of schemas',
    `${TABLE}; CREATE SCHEMA next; CREATE TABLE next.t (k int); CREATE TABLE next.gate AS SELECT`,
    `${fill('next.t')}; ALTER SCHEMA public RENAME TO old; ALTER SCHEMA next RENAME TO public`,
  ],
  [
    'a detached partition',
    PARTITIONED,
    'ALTER TABLE t DETACH PARTITION old; INSERT INTO t TABLE old; DROP TABLE old',
  ],
  [
    'an attached partition',
    `${PARTITIONED}; CREATE TABLE copy AS SELECT k FROM t WHERE k > 70`,
    'DELETE FROM t WHERE k > 70; ALTER TABLE t ATTACH PARTITION copy FOR VALUES FROM (71) TO (200)',
  ],
  ['a new heir', `${TABLE}; CREATE TABLE copy AS TABLE t`, 'DELETE FROM t; ALTER TABLE copy INHERIT t'],
  [
    'a lost heir',
    `CREATE TABLE t (k int); CREATE TABLE heir () INHERITS (t); ${fill('heir')}`,
    'ALTER TABLE heir NO INHERIT t; INSERT INTO t TABLE heir',
  ],
  [
    'a replaced view',
    `${TWO_TABLES}; CREATE VIEW t AS TABLE a`,
    `${MOVE}; CREATE OR REPLACE VIEW t AS TABLE b`,
  ],
  ['a refreshed view', `${TWO_TABLES}; CREATE MATERIALIZED VIEW t AS TABLE a`, 'REFRESH MATERIALIZED VIEW t'],
  [
    'a replaced function',
    `${TWO_TABLES}; ${reader('a')}; CREATE VIEW t AS SELECT * FROM keys()`,
    `${MOVE}; ${reader('b')}`,
  ],
  ['a change in a subtransaction', TABLE, `SAVEPOINT inner_one; TRUNCATE t; ${fill('t')}`],
])('%s just after the snapshot loses and doubles no row', async (_, tables, change) => {
  const settings = await gatedSource(tables, 't');
  expect(await commitUnderReader(settings.url, change, () => countRows(settings))).toBe(ROWS);
});

test.concurrent('a table that only a function reads is checked after the rows, and the group fails for a retry', async () => {
  const settings = await gatedSource(`${TWO_TABLES}; ${reader('a')}`, 'keys()');
  const error = await commitUnderReader(settings.url, `TRUNCATE a; ${fill('a')}`, () => countRows(settings));
  expect(error).toMatchObject({
    name: 'Error',
    message: expect.stringContaining('a was changed while it was being read'),
  });
  expect(await countRows(settings)).toBe(ROWS);
});

test.concurrent('a bucket does not seem to be missing while its table is refilled', async () => {
  const { url } = await gatedSource(TABLE, 't');
  const settings = {
    url,
    buckets: "SELECT k AS id, 'media' AS name FROM gate, t WHERE k = 1",
    objects: "SELECT 1 AS bucket_id, 'k' AS key",
  };
  expect(await commitUnderReader(url, `TRUNCATE t; ${fill('t')}`, () => countRows(settings))).toBe(1);
});

test.concurrent('a table that is refilled without pause is read whole', async () => {
  const settings = await gatedSource(TABLE, 't');
  const admin = await connect(settings.url);
  let done = false;
  const refilling = (async () => {
    while (!done) await admin.query(`TRUNCATE t; ${fill('t')}; SELECT pg_sleep(0.02)`);
    await admin.end();
  })();
  const { keys } = await readSource(settings).finally(() => {
    done = true;
  });
  await refilling;
  expect(keys).toHaveLength(ROWS);
});

test.concurrent('a change that was rolled back, or cannot mislead a reader, does not stop it', async () => {
  const settings = await gatedSource(`${TABLE}; ${TWO_TABLES}; ${reader('a')}`, 't');
  await sql(settings.url, 'BEGIN; TRUNCATE t; ROLLBACK');
  const harmless = `GRANT SELECT ON t TO public; ANALYZE t; TRUNCATE a; ${reader('b')}`;
  expect(await countRows(settings, () => sql(settings.url, harmless))).toBe(ROWS);
});

test.concurrent('a partition that is detached concurrently and attached again is read once', async () => {
  const tables = `CREATE TABLE t (k int) PARTITION BY RANGE (k); CREATE TABLE old PARTITION OF t FOR VALUES FROM (1) TO (31);
    CREATE TABLE new PARTITION OF t FOR VALUES FROM (31) TO (200); ${fill('t')}`;
  const settings = await gatedSource(tables, 't');
  const admin = await connect(settings.url);
  await admin.query('BEGIN; LOCK gate');
  const reading = countRows(settings);
  await onceBlocking(admin);
  await sql(settings.url, 'ALTER TABLE t DETACH PARTITION old CONCURRENTLY');
  await sql(settings.url, 'ALTER TABLE t ATTACH PARTITION old FOR VALUES FROM (1) TO (31)');
  await admin.end();
  expect(await reading).toBe(ROWS);
});
