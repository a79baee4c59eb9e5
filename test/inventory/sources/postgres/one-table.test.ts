import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { buildJob } from '../../../../src/inventory/job/build.js';
import { WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { postgresSource } from '../../../../src/inventory/sources/postgres/index.js';
import { publicUrl } from '../../../../src/inventory/sources/postgres/server.js';
import { startPostgres } from '../../../../src/local/index.js';
import { startProcess } from '../../../../src/local/process.js';
import { createDatabase, eventually, reservePort, tempDir } from '../../../support/index.js';
import { readSource } from '../../../support/read-source.js';
import { sql } from '../../../support/sharded-store.js';
import { ensureTool } from '../../../support/tools.js';

const ROWS = 20_000;
/** Letter case, accents and punctuation sort differently by bytes and by language. */
const KEY = "(ARRAY['a', 'B', 'é', 'Z/', '_', 'a b', 'a/', '😀', 'O''', '\\'])[n % 10 + 1] || md5(n::text)";
/** A limit on the rate makes small groups, as a large table would. */
const SMALL_GROUPS = { rowsPerSecond: 80 };
let url;

async function fill(at, table, type = 'text', key = KEY) {
  await sql(
    at,
    `CREATE TABLE ${table} (path ${type} PRIMARY KEY, bytes integer);
     INSERT INTO ${table} SELECT ${key}, n FROM generate_series(1, ${ROWS}) n; ANALYZE ${table}`,
  );
  return keysOf(at, table);
}

const keysOf = async (at, table) =>
  (await sql(at, `SELECT path::text FROM ${table}`)).map(({ path }) => path).sort();
const objectsOf = (table) => `SELECT path AS key, bytes AS size FROM ${table}; -- as people paste it`;

beforeAll(async () => {
  url = await createDatabase();
  await sql(
    url,
    "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
  );
});

test.each([
  ['bytes', 'text COLLATE "C"', KEY],
  ['english', 'varchar(200) COLLATE "en-x-icu"', KEY],
  ['any_case', 'text COLLATE any_case', KEY],
  ['uuids', 'uuid', 'md5(n::text)::uuid'],
  ['numbers', 'bigint', 'n * 37'],
])(
  'keys sorted as %s are cut into even ranges, each read once while rows change',
  async (table, type, key) => {
    const keys = await fill(url, table, type, key);
    const update = () => sql(url, `UPDATE ${table} SET bytes = bytes + 1 WHERE random() < 0.05`);
    const read = await readSource({ url, objects: objectsOf(table) }, SMALL_GROUPS, update);
    expect(read.keys).toEqual(keys);
    expect(read.sizes).toHaveLength(7);
    expect(Math.max(...read.sizes)).toBeLessThan((ROWS / 7) * 1.5);
  },
);

test('a prefix is taken byte for byte in any collation', async () => {
  const keys = await fill(url, 'prefixed', 'text COLLATE any_case');
  const read = await readSource({ url, objects: objectsOf('prefixed') }, { prefix: 'a' });
  expect(read.keys).toEqual(keys.filter((key) => key.startsWith('a')));
});

test('a join, which cannot be sampled, is cut along its index', async () => {
  const keys = await fill(url, 'joined');
  const objects = 'SELECT a.path AS key, b.bytes AS size FROM joined a JOIN joined b USING (path)';
  const read = await readSource({ url, objects }, SMALL_GROUPS);
  expect(read.keys).toEqual(keys);
  expect(read.sizes.length).toBeGreaterThanOrEqual(7);
});

test('an estimate that is far too low does not make a range of every few keys', async () => {
  await fill(url, 'misjudged');
  const objects =
    'SELECT path AS key FROM misjudged WHERE bytes * 0 = 0 AND bytes % 1 = 0 AND bytes - bytes = 0';
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } });
  const groups = await postgresSource({ url, objects }).plan(job, [
    { regions: [WHOLE_BUCKET], reason: 'overran' },
  ]);
  expect(groups.length).toBeGreaterThan(3);
  expect(groups.length).toBeLessThan(60);
});

test("two projects behind Supabase's pooler are different sources", () => {
  const names = ['aaa', 'bbb'].map((tenant) =>
    publicUrl(`postgres://postgres.${tenant}:secret@pool:6543/postgres`),
  );
  expect(names).toEqual([
    'postgres://pool:6543/postgres?tenant=aaa',
    'postgres://pool:6543/postgres?tenant=bbb',
  ]);
});

test('a replica that is no standby is refused, since it could lag unseen', async () => {
  const settings = { url, objects: "SELECT 'k' AS key", replicas: { 0: url } };
  await expect(readSource(settings)).rejects.toThrow('is not a standby');
});

/** A new table's objects, whose SELECT runs `statement` at the 15,000th row that one connection reads. */
async function troubledAtLateRow(table, statement) {
  const keys = await fill(url, table);
  await sql(
    url,
    `CREATE FUNCTION ${table}(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
       IF set_config('test.rows', (coalesce(current_setting('test.rows', true), '0')::int + 1)::text, false) = '15000' THEN
         ${statement};
       END IF; RETURN n; END $$`,
  );
  return { keys, objects: `SELECT path AS key, ${table}(bytes) AS size FROM ${table}` };
}

test('a range that overruns its transaction is cut smaller', async () => {
  // A stand-in for a slow disk. The limit also applies to every other statement, so it cannot be short.
  const { keys, objects } = await troubledAtLateRow('slow', 'PERFORM pg_sleep(600)');
  const read = await readSource({ url, objects, transactionSeconds: 6 });
  expect(read.reasons).toContain('overran');
  expect(read.keys).toEqual(keys);
});

test("a range that runs into a role's or a pooler's shorter limit is cut smaller", async () => {
  // A stand-in for PostgreSQL 17's transaction_timeout.
  const { keys, objects } = await troubledAtLateRow(
    'limited',
    "RAISE 'terminating connection due to transaction timeout' USING ERRCODE = '25P04'",
  );
  const read = await readSource({ url, objects });
  expect([read.reasons, read.keys]).toEqual([['overran'], keys]);
});

test('ordinary column types and spellings just work, and a time without a zone is UTC', async () => {
  const objects = `SELECT 'k'::varchar AS "Key", 12.0::numeric AS size, timestamp '2020-01-03 23:29:36' AS "LastModifiedDate",
    '00000000-0000-0000-0000-00000000000a'::uuid AS etag, 1 AS is_multipart_uploaded, 42 AS object_owner`;
  const { lines } = await readSource({ url: `${url}?options=-c%20timezone%3DAsia/Tokyo`, objects });
  expect(lines).toEqual([
    '"media","k","12","2020-01-03T23:29:36.000Z","00000000-0000-0000-0000-00000000000a","true","42"',
  ]);
});

test.each([{}, SMALL_GROUPS])('a null key fails the job and shows its row (%j)', async (options) => {
  const objects = `SELECT nullif(n, 777) AS key, n AS id FROM generate_series(1, ${ROWS}) n`;
  await expect(readSource({ url, objects }, options)).rejects.toThrow(
    'has a row with a null key: {"id": 777}',
  );
});

test('a password can come from a variable or a file', async () => {
  const bare = Object.assign(new URL(url), { password: '' }).href;
  const passwordFile = join(tempDir(), 'password');
  writeFileSync(passwordFile, `${new URL(url).password}\r\n`);
  vi.stubEnv('STORE_PASSWORD', new URL(url).password);
  for (const from of [{ passwordFile }, { passwordEnv: 'STORE_PASSWORD' }]) {
    expect((await readSource({ url: bare, objects: "SELECT 'k' AS key", ...from })).keys).toEqual(['k']);
  }
});

test('a hot standby is read, and says what time the report is as of', async () => {
  const primary = await startPostgres({ dir: tempDir(), settings: { fsync: false } });
  onTestFinished(() => primary.stop());
  const standby = await startPostgres({
    dir: tempDir(),
    standbyOf: primary.url,
    settings: { fsync: false, datestyle: 'German' },
  });
  onTestFinished(() => standby.stop());
  const keys = await fill(primary.url, 'files');
  await eventually(async () => expect(await keysOf(standby.url, 'files')).toHaveLength(ROWS));
  const alone = await readSource({ url: standby.url, objects: objectsOf('files') }, SMALL_GROUPS);
  expect(alone.keys).toEqual(keys);
  expect(Date.now() - Date.parse(alone.facts.asOf)).toBeLessThan(120_000);

  // Named as a replica, it is not read until it has all that the primary had when the job began.
  await sql(standby.url, 'SELECT pg_wal_replay_pause()');
  await eventually(async () =>
    expect(await sql(standby.url, 'SELECT pg_get_wal_replay_pause_state() s')).toEqual([{ s: 'paused' }]),
  );
  await sql(primary.url, "INSERT INTO files VALUES ('late', 1)");
  const settings = { url: primary.url, objects: objectsOf('files'), replicas: { 0: standby.url } };
  await expect(readSource(settings)).rejects.toThrow('has not yet replayed');

  // Nor is it when the job began elsewhere, as behind a load balancer: on the primary, or on a fresher standby.
  const readAfter = (asOf) =>
    postgresSource({ url: standby.url, objects: objectsOf('files') }).read({
      job: buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } }),
      group: { shard: 0, regions: [WHOLE_BUCKET], rows: 0 },
      facts: { fields: [], asOf },
      signal: new AbortController().signal,
    });
  await expect(readAfter(undefined)).rejects.toThrow('now leads to a standby');
  await expect(readAfter(new Date().toISOString())).rejects.toThrow('has not yet replayed');
  await sql(standby.url, 'SELECT pg_wal_replay_resume()');
  expect((await eventually(() => readSource(settings))).keys).toContain('late');
});

test('PgBouncer in transaction mode passes a job, and keeps none of its settings or locks', async () => {
  const keys = await fill(url, 'pooled');
  const { hostname, port, pathname, username, password } = new URL(url);
  const listen = await reservePort();
  // PgBouncer refuses to be root, so another user must be able to read its settings.
  const dir = mkdtempSync(join(tmpdir(), 'stocktake-pgbouncer-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const asRoot = process.getuid() === 0;
  if (asRoot) chmodSync(dir, 0o711);
  writeFileSync(
    join(dir, 'pgbouncer.ini'),
    `[databases]\npooled = host=${hostname} port=${port} dbname=${pathname.slice(1)} user=${username} password=${password}
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${listen}\nunix_socket_dir =\nauth_type = any
pool_mode = transaction\ndefault_pool_size = 1\n`,
  );
  const pooler = await startProcess({
    name: 'PgBouncer',
    command: [await ensureTool('pgbouncer'), ...(asRoot ? ['-u', 'nobody'] : []), join(dir, 'pgbouncer.ini')],
    isReady: (output) => output.includes('process up'),
  });
  onTestFinished(() => pooler.stop());

  const pooled = `postgres://anyone@127.0.0.1:${listen}/pooled`;
  expect((await readSource({ url: pooled, objects: objectsOf('pooled') }, SMALL_GROUPS)).keys).toEqual(keys);
  const left = `SELECT current_setting('statement_timeout') AS timeout,
    (SELECT count(*)::int FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS locks`;
  expect(await sql(pooled, left)).toEqual([{ timeout: '0', locks: 0 }]);
});
