import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { buildJob } from '../../../src/inventory/job/build.js';
import { HASH_SPACE, keyRegion } from '../../../src/inventory/job/regions.js';
import { getJson, putJson, runFolder } from '../../../src/inventory/job/staging.js';
import { postgresSource } from '../../../src/inventory/sources/postgres/index.js';
import {
  createBucket,
  createDatabase,
  createNamespace,
  s3Env,
  stocktake,
  tempDir,
} from '../../support/index.js';
import { startMover } from '../../support/mover.js';
import { filesUnder, readReport, reportOf, runInventory } from '../../support/read-report.js';
import {
  addBucket,
  addFilledBucket,
  createShardedStore,
  sql,
  storedKeys,
} from '../../support/sharded-store.js';
import { expectSame, reportedObjects, runJob, storedObjects } from './support.js';

const OBJECTS = 4000;
/** A cell of a small group has at most this many rows, unless their times are very close. */
const CELL = 1000;
/** This rate only makes the planner cut groups of 3,000 rows. */
const TWO_GROUPS = { rowsPerSecond: 80 };
const CELLS_OF_0_1_0 = readFileSync(
  new URL(
    '../../fixtures/0.1.0/reports/media/parquet/2027-01-02T12-45Z/stocktake-cells.json',
    import.meta.url,
  ),
);

const cellsFile = ({ manifest }) => join(dirname(manifest), 'stocktake-cells.json');
const addRows = (count, key = "md5('new' || n)") =>
  `INSERT INTO files SELECT ${key}, n, 'new', now() FROM generate_series(1, ${count}) n`;

/** One table, whose object number `size` is that many hours old. Each `run` is checked against the table. */
async function newTable({ time = "now() - n * interval '1 hour'", index = true, ...defaults } = {}) {
  const url = await createDatabase();
  await sql(
    url,
    `CREATE TABLE files (key varchar COLLATE "en-x-icu", size int, e_tag text, last_modified_date timestamptz,
       version_id text, is_latest boolean DEFAULT true, is_delete_marker boolean) WITH (fillfactor = 20, autovacuum_enabled = off);
     INSERT INTO files SELECT (ARRAY['a"', 'B\\', 'é,'])[n % 3 + 1] || md5(n::text), n, n, ${time} FROM generate_series(1, ${OBJECTS}) n;
     ${index ? 'CREATE INDEX ON files (key);' : ''} ANALYZE files`,
  );
  const table = { url, settings: { url, objects: 'TABLE files' }, to: tempDir() };
  table.change = (statement) => sql(url, statement);
  table.run = async (options, afterStep) => {
    const result = await runJob(table.settings, table.to, { ...defaults, ...options }, afterStep);
    const stored = await (defaults.versions
      ? storedObjects([url], 'files', ', version_id, is_latest::text')
      : storedObjects([url], 'files WHERE is_latest'));
    expectSame(await reportedObjects(result), stored);
    return { ...result, written: result.objects - result.reusedObjects };
  };
  return table;
}

test.each([{ format: 'parquet' }, { format: 'csv', versions: 'all' }])(
  'whatever changes between runs is reported, and little else is written: %o',
  async (options) => {
    const { run, change } = await newTable(options);
    await run();
    const changes = [
      ['VACUUM FULL files', 0],
      [addRows(40), 40],
      ['DELETE FROM files WHERE size = 2500', CELL],
      ["UPDATE files SET e_tag = 'other' WHERE size = 1500", CELL],
      ['UPDATE files SET size = 7001 - size WHERE size IN (3500, 3501)', 2 * CELL],
      ['UPDATE files SET last_modified_date = now() WHERE size = 3900', 2 * CELL],
      ["UPDATE files SET last_modified_date = last_modified_date + '1 ms' WHERE size = 900", 2 * CELL],
      [
        `UPDATE files SET is_latest = false WHERE size = 2000;
         INSERT INTO files SELECT key, 0, 'second', now(), 'v2' FROM files WHERE size = 2000`,
        2 * CELL,
      ],
    ];
    for (const [statement, mostWritten] of changes) {
      await change(statement);
      expect((await run()).written, statement).toBeLessThanOrEqual(mostWritten);
    }
  },
);

test('times may be null, infinite, ancient or in the future, and the session in any zone', async () => {
  const time = `(ARRAY[NULL, '-infinity', '0100-01-01', 'infinity', '9000-01-01', now() + '1 day'])[n]`;
  const { url, run, change } = await newTable({
    time: `CASE WHEN n <= 6 THEN ${time} ELSE now() - n * interval '1 hour' END`,
  });
  await run();
  const database = new URL(url).pathname.slice(1);
  await change(
    `ALTER DATABASE ${database} SET timezone = 'Asia/Kathmandu'; ALTER DATABASE ${database} SET datestyle = 'SQL, DMY'`,
  );
  expect((await run()).written).toBe(0);
  await change("UPDATE files SET e_tag = 'other' WHERE size <= 6");
  expect((await run()).written).toBeLessThanOrEqual(3 * CELL);
});

test.each([
  ['date', 'current_date - n % 400'],
  ['timestamp', "localtimestamp - n * interval '1 hour'"],
  // Near the present, cells can end at every second.
  [
    'timestamptz',
    "date_trunc('second', now()) + (n % 40 - 20) * interval '1 s' - n / 40 % 2 * interval '1 us'",
  ],
])('times of type %s may lie on boundaries, and be stored in any order', async (type, time) => {
  const { url, run, change } = await newTable({ time });
  await change(
    `ALTER TABLE files ALTER last_modified_date TYPE ${type}; CLUSTER files USING files_key_idx; ANALYZE files;
     ALTER DATABASE ${new URL(url).pathname.slice(1)} SET timezone = 'Asia/Kathmandu'`,
  );
  await run();
  expect((await run()).written).toBe(0);
  await change("UPDATE files SET e_tag = 'other' WHERE size = 41");
  expect((await run()).reusedObjects).toBeGreaterThan(0);
});

test.each([
  ['rows of one time', 'now()', 'TABLE files'],
  ['a source without times', 'NULL', 'SELECT key, size, e_tag FROM files'],
])('files are reused for %s while nothing changes', async (_, time, objects) => {
  const { url, to, change } = await newTable({ time });
  const reused = async () => {
    const { manifest, reusedObjects } = await runJob({ url, objects }, to);
    const stored = await sql(url, 'SELECT key FROM files');
    expectSame((await readReport(manifest)).keys, stored.map(({ key }) => key).sort());
    return reusedObjects;
  };
  expect([await reused(), await reused()]).toEqual([0, OBJECTS]);
  await change("UPDATE files SET key = 'renamed' WHERE size = 1");
  expect(await reused()).toBe(0);
});

test.each([true, false])(
  'a new row with the key of a reused one fails the job (index: %s)',
  async (index) => {
    const { run, change } = await newTable({
      index,
      time: "CASE WHEN n > 5 THEN now() - n * interval '1 hour' END",
    });
    await change("UPDATE files SET last_modified_date = now() - interval '1 year' WHERE size > 2000");
    await run();
    // The rows without a time are a cell of their own.
    await change(`${addRows(10)}; UPDATE files SET e_tag = 'other' WHERE size = 1 AND e_tag = '1'`);
    expect(await run()).toMatchObject({ written: 15, sent: index ? 15 : OBJECTS + 10 });
    await change("INSERT INTO files SELECT key, 0, 'again', now() FROM files WHERE size = 3000");
    await expect(run()).rejects.toThrow(/gives the key .* 2 times/);
  },
);

test.each([
  [
    'that compare as text, since their own operators are not on the search path',
    `CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
     ALTER TABLE files ALTER key TYPE extensions.citext; CREATE INDEX ON files (key text_ops)`,
    'TABLE files',
    2,
  ],
  [
    'that cannot be compared',
    `CREATE SCHEMA extensions; CREATE EXTENSION ltree SCHEMA extensions;
     ALTER TABLE files ALTER key TYPE extensions.ltree USING md5(key)::extensions.ltree; CREATE INDEX ON files (key)`,
    'TABLE files',
    OBJECTS + 2,
  ],
  [
    'of two collations',
    `CREATE TABLE others (LIKE files); ALTER TABLE others ALTER key TYPE varchar COLLATE "C";
     CREATE INDEX ON files (key COLLATE "default"); CREATE INDEX ON others (key COLLATE "default")`,
    'TABLE files UNION ALL TABLE others',
    2,
  ],
])('new rows are found with keys %s', async (_, statements, objects, sent) => {
  const { settings, run, change } = await newTable({ index: false });
  settings.objects = objects;
  await change(`${statements}; ANALYZE`);
  await run();
  await change("INSERT INTO files VALUES ('new', 0, 'new', now()), ('NEW', 0, 'new', now())");
  expect(await run()).toMatchObject({ written: 2, sent });
});

test('an object whose time changes while the job runs is there once', async () => {
  const { settings, to, run, change } = await newTable(TWO_GROUPS);
  await run();
  const swapTimes = () =>
    change(`UPDATE files SET last_modified_date = CASE WHEN last_modified_date < now() - interval '100 days'
      THEN now() ELSE now() - interval '160 days' END WHERE size BETWEEN 3980 AND 4000 OR size <= 20`);
  const { manifest, groups } = await runJob(settings, to, TWO_GROUPS, swapTimes);
  expect(groups).toBe(2);
  expectSame(
    (await readReport(manifest)).keys,
    (await change('SELECT key FROM files')).map(({ key }) => key).sort(),
  );
  await run();
});

test('a report without times is cut by them all the same', async () => {
  const { settings, to, change } = await newTable();
  const run = () => runJob(settings, to, { fields: ['ETag'] });
  await run();
  await change(addRows(40));
  const { manifest, reusedObjects } = await run();
  expect(reusedObjects).toBe(OBJECTS);
  const reported = (await readReport(manifest)).rows.map(({ Key, ETag }) => Key + ETag);
  const stored = (await change('TABLE files')).map(({ key, e_tag }) => key + e_tag);
  expectSame(reported.sort(), stored.sort());
});

test('groups stay as they are while the table grows, but not once its keys sort otherwise', async () => {
  const { run, change } = await newTable(TWO_GROUPS);
  await run();
  await change(`${addRows(400)}; ANALYZE files`);
  expect(await run()).toMatchObject({ groups: 2, written: 400 });
  await change('ALTER TABLE files ALTER key TYPE text COLLATE "C"; ANALYZE files');
  await run();
});

test('runs that reuse too little give way to full ones, until reuse pays again', async () => {
  const [url, to] = [await createDatabase(), tempDir()];
  const runs = [];
  for (const size of [1, 2, 3, 4, 5, 5, 5, 5, 5, 5, 5]) {
    const result = await runJob({ url, objects: `SELECT 'k' AS key, ${size} AS size` }, to);
    expect(result.objectBytes).toBe(size);
    const hasCells = readFileSync(cellsFile(result), 'utf8').includes('"cell"');
    runs.push(result.reusedObjects ? 'reused' : hasCells ? 'cells' : 'full');
  }
  expect(runs.join(' ')).toBe('cells cells cells cells full full full full cells reused reused');
});

test('what is lost or damaged of the earlier report is written afresh', async () => {
  const { run } = await newTable();
  let last = await run();
  rmSync(last.paths[0]);
  writeFileSync(last.paths[1], readFileSync(last.paths[1]).reverse());
  last = await run();
  expect(last.written).toBeLessThanOrEqual(2 * CELL);
  rmSync(dirname(last.manifest), { recursive: true });
  expect((await run()).reusedObjects).toBeGreaterThan(0);
  expect((await run({ format: 'parquet' })).reusedObjects).toBe(0);
});

test('a report of 0.1.0 serves as the earlier one, and a job that 0.1.0 planned finishes', async () => {
  const { run } = await newTable();
  writeFileSync(cellsFile(await run()), CELLS_OF_0_1_0);
  const regions = [keyRegion(null, 'B\\8'), keyRegion('B\\8', null)];
  // Puts in staging what 0.1.0 did: its cells, groups cut at their keys, and the first group's receipt.
  const result = await run(TWO_GROUPS, async ({ staging, run, round, receipt }) => {
    await staging.put(`${runFolder(run)}stocktake-cells.json`, CELLS_OF_0_1_0);
    const groups = regions.map(({ keys, hashes }) => ({
      shard: 0,
      regions: [{ keys: { ...keys, share: 0.5 }, hashes }],
    }));
    await putJson(staging, `${round.key}.groups`, groups);
    const { files, ...rest } = (receipt && (await getJson(staging, receipt))) ?? {};
    if (rest.index !== 0) return;
    const old = files.map(({ cell, crc32, ...file }) => ({ ...file, part: { cell: 0, fingerprint: '1:1' } }));
    await putJson(staging, receipt, { ...rest, files: old });
  });
  expect(result.reusedObjects).toBe(0);
  expect((await run(TWO_GROUPS)).reusedObjects).toBeGreaterThan(0);
});

test('chunks may move and split between runs and during them', async () => {
  const [store, to] = [await createShardedStore(2), tempDir()];
  await addFilledBucket(store, 'media', 1000, 16);
  let seed = 0;
  const move = async () => (await startMover(store, 1, 7919 * ++seed, 0)).stop();
  const run = (afterStep) => runJob({ url: store.url }, to, {}, afterStep);
  const expectExact = async (result) =>
    expectSame(await reportedObjects(result), await storedObjects(store.shardUrls, 's3db.objects'));
  await run();
  for (let day = 0; day < 2; day++) {
    await move();
    // The second move makes the plan stale.
    await expectExact(await run(({ receipt }) => !receipt && move()));
  }
  const result = await run();
  await expectExact(result);
  expect(result.reusedObjects).toBe(result.objects);
});

test('earlier groups are given up once they are too many, or of another layout', async () => {
  const store = await createShardedStore(1);
  await addBucket(store, 'media', 2);
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } });
  const planAgain = (regions, objects) =>
    postgresSource({ url: store.url, objects }).planAgain(job, regions, 0);
  const pieces = (count) =>
    Array.from({ length: count }, (_, n) => ({
      keys: { from: null, to: null },
      hashes: [[(n * HASH_SPACE) / count, ((n + 1) * HASH_SPACE) / count]],
    }));
  expect((await planAgain(pieces(4))).flatMap(({ regions }) => regions)).toEqual(pieces(4));
  expect(await planAgain(pieces(8))).toBeUndefined();
  expect(await planAgain([keyRegion(null, 'm'), keyRegion('m', null)])).toBeUndefined();
  expect(await planAgain(pieces(2), "SELECT 'k' AS key")).toBeUndefined();
});

test('through the command and into S3, a report outlives the one whose files it took', async () => {
  const [store, bucket, namespace] = await Promise.all([
    createShardedStore(2),
    createBucket(),
    createNamespace(),
  ]);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 3000, 8));
  const env = { ...namespace, ...s3Env() };
  const run = () =>
    reportOf(runInventory({ source: store.url, to: `s3://${bucket}`, incremental: true }, { env }));
  await run();
  const { result, manifest } = await run();
  expect(result.reusedObjects).toBe(3000);

  expect(
    (await stocktake(['report', 'prune', `s3://${bucket}/media/default`, '--keep', '1'], { env })).exitCode,
  ).toBe(0);
  expect((await readReport(result.manifest)).keys).toEqual(keys);
  const left = await filesUnder(`s3://${bucket}`);
  expect(left.filter((file) => !file.includes('/.folder-index/'))).toHaveLength(manifest.files.length + 5);
});
