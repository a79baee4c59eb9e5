// What a run records, where it puts its report, and what it says when a disk fails it. Faults are injected.
import { randomUUID } from 'node:crypto';
import { cp, mkdir, open, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { PermanentError, QuotaError } from '../../../src/base/errors.js';
import { loadEncoder } from '../../../src/inventory/formats/encoder.js';
import { buildJob } from '../../../src/inventory/job/build.js';
import { postgresSource } from '../../../src/inventory/sources/postgres/index.js';
import { clearRun } from '../../../src/inventory/steps/clear.js';
import { copyGroup } from '../../../src/inventory/steps/copy.js';
import { writeManifest } from '../../../src/inventory/steps/manifest.js';
import { planJob } from '../../../src/inventory/steps/plan.js';
import { publishReport } from '../../../src/inventory/steps/publish.js';
import { transferGroups } from '../../../src/inventory/steps/transfer.js';
import { FORMAT_NAMES } from '../../../src/report-format/formats.js';
import { detailsSchema } from '../../../src/report-format/schemas.js';
import { pruneReports } from '../../../src/reports/prune/prune.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { createNamespace, tempDir } from '../../support/index.js';
import { filesUnder, readReport, reportOf, runInventory } from '../../support/read-report.js';
import { addFilledBucket, createShardedStore, sql } from '../../support/sharded-store.js';

const OBJECTS = 5000;
const [MINUTE, HOUR] = [60_000, 3_600_000];
const NOON = Date.parse('2027-01-02T12:00:00Z');
const { signal } = new AbortController();
let store, source;
beforeAll(async () => {
  store = await createShardedStore(1);
  await addFilledBucket(store, 'media', OBJECTS, 2);
  // Out of the order of time, the rows of an incremental run go through a temporary file.
  await sql(store.shardUrls[0], 'CLUSTER s3db.objects USING by_hash');
  source = postgresSource({ url: store.url });
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

const setClock = (time: number) => vi.spyOn(Date, 'now').mockReturnValue(time);
const iso = (time: number) => new Date(time).toISOString();
const readJson = async (path: string) => JSON.parse(await readFile(path, 'utf8'));
const detailsOf = async ({ manifest }) =>
  detailsSchema.parse(await readJson(join(dirname(manifest), 'stocktake.json')));
const folderOf = ({ manifest }) => basename(dirname(manifest));

async function plan(to: string, { startedAt = Date.now(), askedAt = undefined, ...options } = {}) {
  const staging = new DirectoryStorage(tempDir());
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: to }, ...options });
  const name = { jobKey: 'job', runId: randomUUID() };
  const { run, round } = await planJob(staging, source, {
    ...name,
    job,
    startedAt,
    askedAt,
    reason: 'unread',
  });
  const copy = async () =>
    (await copyGroup(staging, source, { run, round, index: 0 }, { signal, onRows() {} })).receipt;
  async function finish(receipt?: string) {
    receipt ??= await copy();
    await transferGroups(staging, { run, receipts: [receipt] }, signal);
    const { result, md5 } = await writeManifest(staging, { run, round, receipts: [receipt] });
    const warning = await publishReport(run, md5);
    await clearRun(staging, name, true);
    return { ...result, md5, warning };
  }
  return { staging, run, copy, finish };
}

const report = async (to: string, options?) => (await plan(to, options)).finish();

/** Makes writes to a directory fail with whatever `errorFor` gives for their key. */
function failWrites(errorFor: (key: string) => Error | false | undefined) {
  const { put } = DirectoryStorage.prototype;
  vi.spyOn(DirectoryStorage.prototype, 'put').mockImplementation(async function (key, ...rest) {
    const error = errorFor(key);
    if (error) throw error;
    return put.call(this, key, ...rest);
  });
}

test.each(FORMAT_NAMES)('the format %s has an encoder', async (name) => {
  expect(await loadEncoder(name)).toMatchObject({
    open: expect.any(Function),
    schema: expect.any(Function),
  });
});

test('a report records when it was read, not when it was scheduled or published', async () => {
  setClock(NOON + 20 * MINUTE + 123);
  const run = await plan(tempDir(), { startedAt: NOON });
  setClock(NOON + 2 * HOUR + 456);
  const receipt = await run.copy();
  setClock(NOON + 5 * HOUR);
  const result = await run.finish(receipt);
  expect(folderOf(result)).toBe('2027-01-02T12-00Z');
  expect(await detailsOf(result)).toMatchObject({
    sourceKind: 'table',
    readFrom: '2027-01-02T12:20:00.123Z',
    readUntil: '2027-01-02T14:00:00.456Z',
  });
});

test.each([
  ['this worker is 30 minutes slow', 0, -30 * MINUTE, NOON + MINUTE],
  ['the one before was 10 minutes fast', 10 * MINUTE, 0, NOON + 10 * MINUTE + 1],
  ['both', 10 * MINUTE, -10 * MINUTE, NOON + 10 * MINUTE + 1],
])('a report is dated after the one before it, when %s', async (_, firstFast, secondFast, readFrom) => {
  const to = tempDir();
  setClock(NOON + firstFast);
  await report(to, { startedAt: NOON, askedAt: NOON });
  setClock(NOON + MINUTE + secondFast);
  const second = await report(to, { startedAt: NOON + MINUTE, askedAt: NOON + MINUTE });
  expect((await detailsOf(second)).readFrom).toBe(iso(readFrom));
  setClock(NOON + 2 * MINUTE);
  expect((await pruneReports({ url: join(to, 'media/default') }, { keep: 1, dryRun: true })).kept).toEqual([
    dirname(second.manifest),
  ]);
});

test('a clock that was a day fast dates no later report', async () => {
  const to = tempDir();
  setClock(NOON + 24 * HOUR);
  await report(to, { startedAt: NOON, askedAt: NOON });
  setClock(NOON + MINUTE);
  expect((await detailsOf(await report(to))).readFrom).toBe(iso(NOON + MINUTE));
});

test("a standby's report begins at the time up to which it had replayed", async () => {
  setClock(NOON);
  const { run, finish } = await plan(tempDir());
  run.facts.asOf = iso(NOON - HOUR);
  expect(await detailsOf(await finish())).toMatchObject({ readFrom: iso(NOON - HOUR), readUntil: iso(NOON) });
});

test('a run and receipts with no times, as 0.1.0 left them, get bounds that are sure to hold', async () => {
  setClock(NOON + MINUTE);
  const { staging, run, copy, finish } = await plan(tempDir(), { startedAt: NOON });
  const receipt = await copy();
  const { readUntil: _, ...old } = await readJson(staging.locate(receipt));
  await writeFile(staging.locate(receipt), JSON.stringify(old));
  Object.assign(run, { plannedAt: undefined, sourceKind: undefined });
  setClock(NOON + HOUR);
  expect(await detailsOf(await finish(receipt))).toMatchObject({
    readFrom: iso(NOON),
    readUntil: iso(NOON + HOUR),
  });
});

test.each([3, 72])('a report dated %i hours ahead is not taken for the latest', async (hours) => {
  const [to, elsewhere] = [tempDir(), tempDir()];
  setClock(NOON + hours * HOUR);
  await report(elsewhere, { prefix: 'logs/', incremental: true });
  setClock(NOON);
  await report(to, { incremental: true });
  await cp(elsewhere, to, { recursive: true });

  const next = await report(to, { incremental: true });
  expect(folderOf(next)).toBe('2027-01-02T12-01Z');
  expect(next.reusedObjects).toBe(OBJECTS);
  await expect(plan(to, { prefix: 'logs/' })).rejects.toThrow('have prefix "", not "logs/"');
});

test('a folder that many quick runs have pushed hours ahead is still the latest', async () => {
  const to = tempDir();
  setClock(NOON);
  const folder = dirname((await report(to)).manifest);
  await cp(folder, folder.replace('T12-00Z', 'T14-00Z'), { recursive: true });
  await rm(folder, { recursive: true });
  expect(folderOf(await report(to))).toBe('2027-01-02T14-01Z');
});

test.each([new QuotaError('It is full.'), new PermanentError('Access denied.')])(
  'a whole report without its symlink is no failure, and says what it lacks: %s',
  async (error) => {
    const to = tempDir();
    const { run, finish } = await plan(to);
    failWrites((key) => key.endsWith('symlink.txt') && error);
    const { manifest, md5, warning } = await finish();
    expect(warning).toMatch(/is whole, but Hive .*symlink\.txt/);
    expect(warning).toContain(error.message);

    // A retry of the step, after a worker died, finds that nothing at all can be written.
    vi.restoreAllMocks();
    failWrites(() => error);
    expect(await publishReport(run, md5)).toBe(warning);
    expect((await readReport(manifest)).keys).toHaveLength(OBJECTS);
    expect(await filesUnder(to)).toHaveLength(4);
  },
);

test('the command succeeds with such a report, and prints the warning', async () => {
  const to = tempDir();
  await mkdir(join(to, 'media/default'), { recursive: true });
  await writeFile(join(to, 'media/default/hive'), 'A file, where a folder is needed.');
  const command = runInventory({ source: store.url, bucket: 'media', to }, { env: await createNamespace() });
  const { keys, result, stderr } = await reportOf(command);
  expect(keys).toHaveLength(OBJECTS);
  expect(result.warning).toContain('symlink.txt');
  expect(stderr).toContain(result.warning);
});

test('a passing error on the symlink is waited out', async () => {
  const to = tempDir();
  const errors = [new Error('Slow down.')];
  failWrites((key) => key.endsWith('symlink.txt') && errors.pop());
  expect((await report(to)).warning).toBeUndefined();
  expect(errors).toEqual([]);
  expect(await filesUnder(to)).toHaveLength(5);
});

test.each([
  ['TMPDIR', true, () => `Cannot write a temporary file in ${tmpdir()} (ENOSPC`],
  ['staging', false, (staging) => `The disk of ${staging.locate('')} is full`],
])('a full %s is named, and is not tried again', async (_, incremental, message) => {
  const { staging, copy } = await plan(tempDir(), { incremental, fileBytes: 100_000 });
  const handle = await open(tmpdir());
  await handle.close();
  const { writeFile } = handle;
  vi.spyOn(Object.getPrototypeOf(handle), 'writeFile').mockImplementation(async function (bytes) {
    const isTemporary = (await this.stat()).nlink === 0;
    if (isTemporary !== incremental) return writeFile.call(this, bytes);
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  });
  const error = await copy().catch((error) => error);
  expect(error).toBeInstanceOf(PermanentError);
  expect(error.message).toContain(message(staging));
});

test('so is a TMPDIR that does not exist', async () => {
  const { copy } = await plan(tempDir(), { incremental: true, fileBytes: 100_000 });
  vi.stubEnv('TMPDIR', join(tempDir(), 'absent'));
  await expect(copy()).rejects.toMatchObject({
    name: 'PermanentError',
    message: expect.stringMatching(/temporary file in .*absent .*Set TMPDIR/),
  });
});

test("the symlink spells a directory's name as it is, which is how Trino reads it", async () => {
  const to = join(tempDir(), 'our reports, 100% café');
  await report(to);
  const paths = (await filesUnder(to)).map((path) => join(to, path));
  const [data, symlink] = ['.csv.gz', 'symlink.txt'].map((end) => paths.find((path) => path.endsWith(end)));
  expect(await readFile(symlink, 'utf8')).toBe(`file://${data}`);
});
