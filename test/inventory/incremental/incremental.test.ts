import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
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
import { runInProcess } from '../../support/run-in-process.js';
import { addFilledBucket, createShardedStore, sql, storedKeys } from '../../support/sharded-store.js';

const OBJECTS = 10_000;
const FIELD_SETS = ['default', 'all', ['ETag']];

/** What may happen to a store, or to its last report, between two runs. `n` picks the rows. */
const EVENTS = {
  nothing: () => {},
  insert: ({ onShards }, n) =>
    onShards(`INSERT INTO s3db.objects (bucket_id, key, key_hash, is_latest, size, last_modified_date)
      SELECT 1, 'logs/new/' || md5(key || ${n}), key_hash, true, 1, now() FROM s3db.objects LIMIT ${n % 2 ? 1 : 4000}`),
  remove: ({ onShards }, n) =>
    onShards(`DELETE FROM s3db.objects WHERE ${n % 2 ? `key_hash % 4000 = ${n}` : "key LIKE 'backups/%'"}`),
  updateKeepingTime: ({ onShards }, n) =>
    onShards(`UPDATE s3db.objects SET e_tag = md5(e_tag) WHERE key_hash % 2000 = ${n}`),
  swapSizes: ({ onShards }, n) =>
    onShards(`WITH two AS (SELECT key, size FROM s3db.objects ORDER BY key OFFSET ${n} LIMIT 2)
      UPDATE s3db.objects o SET size = two.size FROM two WHERE o.key IN (SELECT key FROM two) AND o.key <> two.key`),
  async moveChunk({ store }, n) {
    await (await startMover(store, 1, n, 0)).stop();
  },
  vacuumFull: ({ onShards }) => onShards('VACUUM FULL s3db.objects'),
  changeFields(world, n) {
    world.fields = FIELD_SETS[n % FIELD_SETS.length];
  },
  loseReport: ({ last }) => rmSync(dirname(last.manifest), { recursive: true, force: true }),
  loseFile: ({ to, last }, n) => rmSync(join(to, last.files[n % last.files.length].key), { force: true }),
  damageFile({ to, last }, n) {
    const path = join(to, last.files[n % last.files.length].key);
    writeFileSync(path, readFileSync(path).reverse());
  },
};

async function newWorld() {
  const store = await createShardedStore(2);
  await addFilledBucket(store, 'media', OBJECTS, 8);
  const onShards = (text) => Promise.all(store.shardUrls.map((url) => sql(url, text)));
  const world = { store, onShards, to: tempDir(), fields: 'default', last: undefined };
  /** Runs incrementally and in full, and expects the same rows of both. */
  world.compare = async () => {
    const run = (more) => runInProcess({ url: store.url }, { fields: world.fields, ...more });
    const result = await run({ destination: { url: world.to }, incremental: true });
    const full = await run({ destination: { url: tempDir() } });
    const [report, fullReport] = [await readReport(result.manifest), await readReport(full.manifest)];
    expect(report.lines.sort().join('\n') === fullReport.lines.sort().join('\n')).toBe(true);
    expect(result.objectBytes).toBe(full.objectBytes);
    world.last = { manifest: result.manifest, files: report.manifest.files };
    return result;
  };
  await world.compare();
  return world;
}

test('after any history, an incremental report equals a full one', async () => {
  const names = Object.keys(EVENTS);
  const order = fc.shuffledSubarray(names, { minLength: names.length });
  const picks = fc.array(fc.nat(999), { minLength: names.length, maxLength: names.length });
  const property = fc.asyncProperty(order, picks, async (history, picks) => {
    const world = await newWorld();
    for (const [at, name] of history.entries()) {
      await EVENTS[name](world, picks[at]);
      await world.compare();
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 2, endOnFailure: true });
});

test('what has not changed is reused, also after VACUUM FULL, and growth at one end stays cheap', async () => {
  const world = await newWorld();
  await EVENTS.vacuumFull(world);
  expect((await world.compare()).reusedObjects).toBe(OBJECTS);
  await EVENTS.insert(world, 0);
  expect((await world.compare()).reusedObjects).toBeGreaterThan(OBJECTS * 0.7);
  await world.compare();
  await EVENTS.insert(world, 1);
  const { objects, reusedObjects } = await world.compare();
  expect(objects - reusedObjects).toBeLessThan(5000);
});

test("the files of 0.1.0's reports, which may hold an object twice, are not reused", async () => {
  const url = await createDatabase();
  const options = { destination: { url: tempDir() }, incremental: true };
  const run = () => runInProcess({ url, objects: "SELECT 'k' AS key" }, options);
  await run();
  const { manifest, reusedObjects } = await run();
  expect(reusedObjects).toBe(1);
  const cells = join(dirname(manifest), 'stocktake-cells.json');
  writeFileSync(cells, JSON.stringify({ ...JSON.parse(readFileSync(cells, 'utf8')), version: 1 }));
  expect((await run()).reusedObjects).toBe(0);
});

test('one table in a language collation is reused in Parquet too', async () => {
  const url = await createDatabase();
  await sql(
    url,
    `CREATE TABLE files (key varchar COLLATE "en-x-icu" PRIMARY KEY, size int, last_modified_date date);
     INSERT INTO files SELECT (ARRAY['a"', 'B\\', 'é,'])[n % 3 + 1] || n, n, date '2000-01-01' + n FROM generate_series(1, 9000) n; ANALYZE files`,
  );
  // The rate only makes the planner cut several groups.
  const options = {
    destination: { url: tempDir() },
    incremental: true,
    format: 'parquet',
    rowsPerSecond: 160,
  };
  const run = () => runInProcess({ url, objects: 'TABLE files' }, options);
  await run();
  await sql(url, 'UPDATE files SET size = 0 WHERE size = 9000');
  const { manifest, reusedObjects } = await run();
  expect(reusedObjects).toBeGreaterThan(7000);
  const { stdout } = await stocktake(['report', 'summary', manifest, '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ objects: 9000, bytes: (8999 * 9000) / 2 });
});

test('through the command and into S3, a report outlives the one whose files it took', async () => {
  const [store, bucket, namespace] = await Promise.all([
    createShardedStore(2),
    createBucket(),
    createNamespace(),
  ]);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 6000, 8));
  const env = { ...namespace, ...s3Env() };
  const run = () =>
    reportOf(runInventory({ source: store.url, to: `s3://${bucket}`, incremental: true }, { env }));
  await run();
  const { result, manifest } = await run();
  expect(result.reusedObjects).toBe(6000);

  expect(
    (await stocktake(['report', 'prune', `s3://${bucket}/media/default`, '--keep', '1'], { env })).exitCode,
  ).toBe(0);
  expect((await readReport(result.manifest)).keys).toEqual(keys);
  const left = await filesUnder(`s3://${bucket}`);
  expect(left.filter((file) => !file.includes('/.folder-index/'))).toHaveLength(manifest.files.length + 5);
});
