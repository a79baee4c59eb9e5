import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { buildJob, jobId } from '../../../../src/inventory/job/build.js';
import { keyRegion, WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { postgresSource } from '../../../../src/inventory/sources/postgres/index.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { watchTemporal } from '../../../support/history.js';
import { createDatabase, createNamespace, eventually, tempDir } from '../../../support/index.js';
import { filesUnder, reportOf, runInventory } from '../../../support/read-report.js';
import { readSource } from '../../../support/read-source.js';
import { addFilledBucket, createShardedStore, sql } from '../../../support/sharded-store.js';

/** A limit on the rate makes small groups, as a large table would. */
const SMALL_GROUPS = { rowsPerSecond: 30 };
const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } });
let url, keys;

beforeAll(async () => {
  const other = await createDatabase();
  url = `${other}_en`;
  await sql(
    other,
    `CREATE DATABASE ${new URL(url).pathname.slice(1)} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'`,
  );
  await sql(
    url,
    `CREATE TABLE files (path text COLLATE "C" PRIMARY KEY, n int);
     INSERT INTO files SELECT (ARRAY['Zoo/', 'apple/', 'Mango/', 'kiwi/'])[n % 4 + 1] || n, n FROM generate_series(1, 4000) n;
     CREATE VIEW in_english AS SELECT path COLLATE "default" AS key FROM files;
     CREATE TABLE in_swedish AS SELECT path COLLATE "sv-x-icu" AS path, n FROM files;
     CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
     CREATE TABLE any_case AS SELECT path::extensions.citext COLLATE "C" AS key FROM files; ANALYZE`,
  );
  keys = (await sql(url, 'SELECT path FROM files')).map(({ path }) => path).sort();
});

test.concurrent.each([
  ['SELECT path COLLATE "default" AS key FROM files', ''],
  ['SELECT path COLLATE "sv-x-icu" AS key FROM files', ''],
  ['SELECT key FROM in_english', ''],
  ['SELECT path AS key FROM files WHERE n < 2000 UNION ALL SELECT path FROM in_swedish WHERE n >= 2000', ''],
  ['SELECT key FROM in_english JOIN files ON path = key COLLATE "C"', ''],
  ['SELECT key FROM any_case', ''],
  ['SELECT key FROM any_case OFFSET 0', ''],
  ['SELECT key FROM any_case', '?options=-c%20search_path%3Dpublic,extensions'],
])('the ranges of %s%s hold each key once', async (objects, options) => {
  const read = await readSource({ url: url + options, objects }, SMALL_GROUPS);
  expect(read.keys).toEqual(keys);
  expect(read.sizes.length).toBeGreaterThan(2);
});

test.concurrent.each([
  ['whose boundaries descend', 'text', keyRegion('Zoo/', 'apple/')],
  ['in another collation than the job began with', 'text COLLATE "C"', keyRegion(null, 'kiwi/')],
])('a group %s makes the job start over', async (_, type, region) => {
  const sourceOf = (type) => postgresSource({ url, objects: `SELECT key::${type} AS key FROM in_english` });
  const result = await sourceOf(type).read({
    job,
    facts: await sourceOf('text').inspect(job),
    group: { shard: 0, regions: [region], rows: 0 },
    fields: fieldsNamed(['Key']),
    signal: new AbortController().signal,
  });
  expect(result).toEqual({ covered: [], remainder: { regions: [WHOLE_BUCKET], reason: 'disordered' } });
});

test('a job whose key changes its collation after one group starts over, and gives each object once', async () => {
  const [env, cwd, to, gate] = [await createNamespace(), tempDir(), tempDir(), new pg.Client(url)];
  const temporal = await watchTemporal(env);
  onTestFinished(() => Promise.all([temporal.close(), gate.end()]));
  await gate.connect();
  await gate.query(`CREATE TABLE changing AS TABLE files; ANALYZE changing; SELECT pg_advisory_lock(1);
    CREATE FUNCTION gated(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END'`);
  // These limits make two groups.
  const media = {
    url,
    objects: 'SELECT path AS key, gated(n) AS size FROM changing',
    transactionSeconds: 2,
    rowsPerSecond: 3000,
  };
  writeFileSync(join(cwd, 'stocktake.yaml'), JSON.stringify({ sources: { media } }));
  const command = runInventory({ source: 'media', concurrency: 1, to }, { env, cwd });

  // The change queues behind the first group's reader, which waits at the gate.
  const waitsFor = async (lock) =>
    (
      await sql(url, 'SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = $1', [
        lock,
      ])
    ).length > 0;
  await eventually(async () => expect(await waitsFor('advisory')).toBe(true), 50);
  let changed;
  const changing = sql(url, 'ALTER TABLE changing ALTER path TYPE text COLLATE "default"').then(
    () => (changed = true),
  );
  await eventually(async () => expect(changed || (await waitsFor('relation'))).toBe(true), 50);
  await Promise.all([gate.query('SELECT pg_advisory_unlock(1)'), changing]);

  const report = await reportOf(command);
  expect(report.keys).toEqual(keys);
  expect(await filesUnder(to)).toHaveLength(report.manifest.files.length + 4);
  const id = jobId({ bucket: 'media', id: 'default', destination: { url: to } });
  // The second plan is never local, and a slow first one is done again as an ordinary activity.
  const steps = [...(await temporal.localActivities(id)), ...(await temporal.activities(id))];
  expect(steps.filter(({ name, failed }) => name === 'planJob' && !failed)).toHaveLength(2);
});

test.concurrent.each([null, -5, 2 ** 32])(
  'a row with the hash %s, which no chunk has, fails the job',
  async (hash) => {
    const store = await createShardedStore(1);
    await addFilledBucket(store, 'media', 100, 2);
    await sql(
      store.shardUrls[0],
      "INSERT INTO s3db.objects (bucket_id, key, key_hash) VALUES (1, 'lost', $1)",
      [hash],
    );
    await expect(readSource({ url: store.url })).rejects.toThrow(`the key "lost" the key_hash ${hash}`);
  },
);

const versions = (...rows) =>
  `SELECT 'k' AS key, v AS version_id, true AS is_latest, false AS is_delete_marker FROM unnest(ARRAY[${rows}]) v`;

test.concurrent.each([
  ["SELECT path AS key FROM files UNION ALL SELECT 'kiwi/3'", SMALL_GROUPS, 'the key "kiwi/3" 2 times'],
  ["SELECT '' AS key FROM files", {}, 'the key "" 4000 times'],
  [versions("'a'", "'b'"), {}, 'the key "k" 2 times'],
  [versions("'a'", "'b'", "'a'"), { versions: 'all' }, 'the key "k" with the version "a" 2 times'],
  [versions("'null'", "''", 'NULL'), { versions: 'all' }, 'the key "k" 3 times'],
  ["SELECT repeat('x', 5000000) AS key", {}, /key begins "x{100}" has 5000006 bytes/],
  ["SELECT 'k' AS key, repeat('x', 5000000) AS e_tag", {}, /key is "k" has 5000011 bytes/],
])('%s fails, and names the object', async (objects, options, message) => {
  const reading = readSource({ url, objects }, options);
  await expect(reading).rejects.toThrow(message);
  await expect(reading).rejects.toHaveProperty('name', 'PermanentError');
});

test('versions of a key, and keys that differ only in case, are different objects', async () => {
  expect(
    (await readSource({ url, objects: versions("'a'", "'b'", 'NULL') }, { versions: 'all' })).keys,
  ).toHaveLength(3);
  const objects = "SELECT unnest('{a,A}'::extensions.citext[]) AS key";
  expect((await readSource({ url, objects })).keys).toEqual(['A', 'a']);
});
