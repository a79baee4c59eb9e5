import { beforeAll, expect, test } from 'vitest';
import { buildJob } from '../../../../src/inventory/job/build.js';
import { keyRegion, WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { postgresSource } from '../../../../src/inventory/sources/postgres/index.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { createDatabase } from '../../../support/index.js';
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
  ['whose boundaries descend', 'text', keyRegion('Zoo/', 'apple/'), undefined],
  ['whose cells descend', 'text', WHOLE_BUCKET, { boundaries: ['Zoo/', 'apple/'] }],
  ['in another collation than the job began with', 'text COLLATE "C"', keyRegion(null, 'kiwi/'), undefined],
])('a group %s makes the job start over', async (_, type, region, cells) => {
  const sourceOf = (type) => postgresSource({ url, objects: `SELECT key::${type} AS key FROM in_english` });
  const result = await sourceOf(type).read({
    job,
    facts: await sourceOf('text').inspect(job),
    group: { shard: 0, regions: [region], rows: 0 },
    fields: fieldsNamed(['Key']),
    cells,
    signal: new AbortController().signal,
  });
  expect(result).toEqual({ covered: [], remainder: { regions: [WHOLE_BUCKET], reason: 'disordered' } });
});

test.concurrent.each([
  ['collation', 'SELECT key FROM in_english'],
  ['type', 'SELECT n AS key FROM files'],
])("an earlier report's cells are dropped when the key's %s has changed", async (_, objects) => {
  const earlier = { boundaries: ['Zoo/', 'apple/'], rows: [1000, 1000, 2000] };
  const { boundaries } = await postgresSource({ url, objects }).cutIntoCells(job, earlier);
  expect(boundaries).toHaveLength(3);
  expect(boundaries).not.toContain('Zoo/');
});

test.concurrent('shards that order keys differently are not cut by key', async () => {
  const store = await createShardedStore(2);
  await addFilledBucket(store, 'media', 8000, 2);
  const cut = () => postgresSource({ url: store.url }).cutIntoCells(job);
  expect((await cut()).boundaries).not.toEqual([]);
  await sql(store.shardUrls[1], 'ALTER TABLE s3db.objects ALTER key TYPE text COLLATE "en-x-icu"');
  expect(await cut()).toEqual({ boundaries: [], regions: [WHOLE_BUCKET] });
});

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
