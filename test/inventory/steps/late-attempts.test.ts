// An attempt whose worker was frozen wakes long after its retry has finished, and goes on where it stopped.
import { randomUUID } from 'node:crypto';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { buildJob } from '../../../src/inventory/job/build.js';
import { postgresSource } from '../../../src/inventory/sources/postgres/index.js';
import { clearRun } from '../../../src/inventory/steps/clear.js';
import { copyGroup } from '../../../src/inventory/steps/copy.js';
import { writeManifest } from '../../../src/inventory/steps/manifest.js';
import { planJob } from '../../../src/inventory/steps/plan.js';
import { publishReport } from '../../../src/inventory/steps/publish.js';
import { transferGroups } from '../../../src/inventory/steps/transfer.js';
import { pruneReports } from '../../../src/reports/prune/prune.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { openStorage } from '../../../src/storage/open.js';
import { createBucket, tempDir } from '../../support/index.js';
import { filesUnder, readBytes, readReport } from '../../support/read-report.js';
import { addFilledBucket, createShardedStore } from '../../support/sharded-store.js';

const OBJECTS = 100;
const START = Date.parse('2027-01-02T03:04:05Z');
const { signal } = new AbortController();
let source;
beforeAll(async () => {
  const store = await createShardedStore(1);
  await addFilledBucket(store, 'media', OBJECTS, 2);
  source = postgresSource({ url: store.url });
});

/** The steps of one job's runs, to be taken in any order. */
async function setUp(to = tempDir(), options = {}) {
  const staging = await openStorage({ url: tempDir() });
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: to }, ...options });
  async function begin(startedAt: number) {
    const request = { jobKey: 'job', runId: randomUUID(), job, startedAt, reason: 'unread' as const };
    const plan = () => planJob(staging, source, request);
    const { run, round } = await plan();
    const { receipt } = await copyGroup(staging, source, { run, round, index: 0 }, { signal, onRows() {} });
    const transfer = (from = staging) => transferGroups(from, { run, receipts: [receipt] }, signal);
    const write = () => writeManifest(staging, { run, round, receipts: [receipt] });
    const clear = () => clearRun(staging, run);
    async function finish(beforeChecksum = async () => {}) {
      await transfer();
      const { result, md5 } = await write();
      await beforeChecksum();
      await publishReport(run, md5);
      await clear();
      return result.manifest;
    }
    return { plan, transfer, write, clear, finish };
  }
  /** Staging as an attempt sees it that has just opened a file, and is then held up while `meanwhile` runs. */
  const heldUp = (meanwhile: () => Promise<void>) =>
    Object.assign(Object.create(staging), { open: (key: string) => staging.open(key).finally(meanwhile) });
  return { to, begin, heldUp };
}

/** Holds up the first writing or removal of a file of this name in a directory, while `meanwhile` runs. */
function holdUp(method: 'put' | 'remove', name: string, meanwhile: () => Promise<void>) {
  const original = DirectoryStorage.prototype[method];
  const spy = vi.spyOn(DirectoryStorage.prototype, method).mockImplementation(async function (keys, body) {
    if ([keys].flat().some((key) => key.includes(name))) {
      spy.mockRestore();
      await meanwhile();
    }
    return original.call(this, keys, body);
  });
  onTestFinished(() => spy.mockRestore());
}

async function expectOnlyReport(to: string, manifest: string) {
  expect((await readReport(manifest)).keys).toHaveLength(OBJECTS);
  expect(await filesUnder(to)).toHaveLength(5);
}

test('clearing up after a late plan spares the report that its run has published', async () => {
  const { to, begin } = await setUp();
  const run = await begin(START);
  const manifest = await run.finish();
  await run.plan();
  await run.clear();
  await expectOnlyReport(to, manifest);
});

test('a late plan leaves the next run alone', async () => {
  const { to, begin } = await setUp();
  const failed = await begin(START);
  await failed.clear();
  const next = await begin(START + 1000);
  await failed.plan();
  await expectOnlyReport(to, await next.finish());
});

test("a late clearing-up spares the next run's manifest in the same folder", async () => {
  const { to, begin } = await setUp();
  const failed = await begin(START);
  await failed.clear();
  const next = await begin(START + 1000);
  await failed.plan();
  await expectOnlyReport(to, await next.finish(failed.clear));
});

test('a file that is delivered after its run was cleared up is removed again', async () => {
  const { to, begin, heldUp } = await setUp(`s3://${await createBucket()}`);
  const run = await begin(START);
  await run.transfer(heldUp(run.clear));
  expect(await filesUnder(to)).toEqual([]);
});

test('so is a manifest', async () => {
  const { to, begin } = await setUp();
  const run = await begin(START);
  await run.transfer();
  holdUp('put', 'manifest.json', run.clear);
  await run.write();
  expect(await filesUnder(to)).toEqual([]);
});

test('so is the checksum of a run that was terminated just as it wrote it', async () => {
  const { to, begin } = await setUp();
  const run = await begin(START);
  holdUp('put', 'manifest.checksum', run.clear);
  await expect(run.finish()).rejects.toThrow('Another job');
  expect(await filesUnder(to)).toEqual([]);
});

test.each([
  ['put', 'writing_'],
  ['put', 'stocktake-cells.json'],
  ['put', 'stocktake.json'],
  ['put', 'manifest.json'],
  ['put', 'manifest.checksum'],
  ['remove', 'manifest.json'],
] as const)("a rerun's report stands when the run before wakes to %s %s", async (method, name) => {
  const { to, begin } = await setUp(tempDir(), { incremental: true });
  const contents = async () =>
    Promise.all((await filesUnder(to)).map(async (key) => [key, await readBytes(`${to}/${key}`)]));
  const ended = await begin(START);
  let manifest, published;
  holdUp(method, name, async () => {
    await ended.clear();
    manifest = await (await begin(START + 1000)).finish();
    published = await contents();
  });
  const cancel = () => (method === 'remove' ? ended.clear() : Promise.resolve());
  await ended.finish(cancel).catch(() => {});
  expect(await contents()).toEqual(published);
  expect(published).toHaveLength(6);
  expect((await readReport(manifest)).keys).toHaveLength(OBJECTS);
});

test.each(['stocktake.json', 'manifest.json', 'manifest.checksum', 'symlink.txt'])(
  'nothing of a pruned report comes back when an attempt of its run wakes to put %s',
  async (name) => {
    const { to, begin } = await setUp();
    const old = await begin(START);
    let pruned;
    holdUp('put', name, async () => {
      // Its retry goes on from that step.
      await (name === 'symlink.txt' ? old.clear() : old.finish());
      await (await begin(START + 1000)).finish();
      await pruneReports({ url: `${to}/media/default` }, { keep: 1 });
      pruned = await filesUnder(to);
    });
    await old.finish().catch(() => {});
    expect(pruned.filter((key) => key.endsWith('checksum'))).toHaveLength(1);
    expect(await filesUnder(to)).toEqual(pruned);
  },
);
