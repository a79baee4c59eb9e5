import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { monthlyBill, pruneReports } from '../../../src/client/reports.js';
import {
  hasIndex,
  indexPart,
  keepIndex,
  mergeIndexParts,
} from '../../../src/reports/folder-index/folder-index.js';
import { summarize } from '../../../src/reports/folders/summary.js';
import { openReport } from '../../../src/reports/report.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { writeReport } from '../../support/foreign-report.js';
import { tempDir } from '../../support/index.js';

const FILES = [[{ key: 'a/x', size: 1 }], [{ key: 'a/y', size: 2 }], [{ key: 'b/z', size: 4 }]];
const RIGHT = { objects: 3, bytes: 7, byPrefix: [{ name: 'b/' }, { name: 'a/', bytes: 3 }] };

const indexOf = (dir: string) => join(dir, '.folder-index');
const ask = async (dir: string) => summarize(await openReport({ url: dir }));

function change(dir: string, part: string, edit: (bytes: Buffer) => Buffer | string) {
  const path = join(
    indexOf(dir),
    readdirSync(indexOf(dir)).find((name) => name.includes(part)),
  );
  writeFileSync(path, edit(readFileSync(path)));
}

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test('a damaged or foreign index is made again, never believed', async () => {
  const { dir } = writeReport(FILES);
  const other = writeReport([[{ key: 'c/w' }]]);
  await Promise.all([ask(dir), ask(other.dir)]);
  for (const damage of [
    () => change(dir, '.totals.', (bytes) => bytes.fill(bytes[40] ^ 1, 40, 41)),
    () => change(dir, '.details.', (bytes) => bytes.subarray(0, -1)),
    () => change(dir, '.json', (bytes) => `${bytes}`.replace('"bytes":7', '"bytes":8')),
    () => cpSync(indexOf(other.dir), indexOf(dir), { recursive: true }),
  ]) {
    damage();
    const report = await openReport({ url: dir });
    expect(await hasIndex(report)).toBe(false);
    expect(await summarize(report)).toMatchObject(RIGHT);
    expect(await hasIndex(report)).toBe(true);
  }
});

test("a pruned report's damaged or foreign index leaves its time uncovered", async () => {
  const { dir } = writeReport(FILES, { time: '2026-03-01T00:00Z' });
  writeReport(FILES, { dir, time: '2026-04-01T00:00Z' });
  const other = writeReport(FILES, { bucket: 'other', time: '2026-03-01T00:00Z' });
  await Promise.all([pruneReports(dir, { keep: 1 }), ask(other.dir)]);
  for (const damage of [
    () => change(dir, '.totals.', () => ''),
    () => cpSync(indexOf(other.dir), indexOf(dir), { recursive: true }),
  ]) {
    damage();
    expect(await monthlyBill(dir, { month: '2026-03' })).toMatchObject({
      lines: [],
      uncovered: [{ until: new Date('2026-04') }],
    });
  }
});

test('stopped before any of its writes, it leaves no index that is believed, and prunes nothing', async () => {
  const { dir, paths } = writeReport(FILES);
  const report = await openReport({ url: dir });
  writeReport([[]], { dir, time: '2026-04-01T00:00Z' });
  const put = DirectoryStorage.prototype.put;
  for (const writes of [0, 1, 2]) {
    let left = writes;
    const spy = vi.spyOn(DirectoryStorage.prototype, 'put').mockImplementation(function (...args) {
      return left-- > 0 ? put.apply(this, args) : Promise.reject(new Error('killed'));
    });
    await expect(pruneReports(dir, { keep: 1 })).rejects.toThrow('killed');
    spy.mockRestore();
    expect([await hasIndex(report), paths.every(existsSync)]).toEqual([false, true]);
  }
  await pruneReports(dir, { keep: 1 });
  expect(await summarize(report)).toMatchObject(RIGHT);
});

test('it is kept in the cache directory if the destination refuses it, and pruning brings it home', async () => {
  const [{ dir, paths }, home] = [writeReport(FILES), tempDir()];
  vi.stubEnv('XDG_CACHE_HOME', home);
  // Unlike a folder's permissions, this stops root too.
  writeFileSync(indexOf(dir), '');
  const report = await openReport({ url: dir });
  await summarize(report);
  for (const path of paths) rmSync(path);
  expect(await summarize(report)).toMatchObject(RIGHT);

  rmSync(indexOf(dir));
  writeReport([[]], { dir, time: '2026-04-01T00:00Z' });
  expect(await pruneReports(dir, { keep: 1 })).toMatchObject({ unindexed: [] });
  expect(await hasIndex(report)).toBe(true);
});

test('parts merge into the very index that one pass makes, if they cover each file once', async () => {
  const { dir } = writeReport(FILES);
  const [report, storage] = [await openReport({ url: dir }), new DirectoryStorage(tempDir())];
  await keepIndex(report);
  const whole = readdirSync(indexOf(dir));
  rmSync(indexOf(dir), { recursive: true });

  await indexPart(report, { from: 0, to: 1 }, { storage, key: 'first' });
  await indexPart(report, { from: 1, to: 9 }, { storage, key: 'rest' });
  for (const keys of [['rest'], ['first', 'first', 'rest'], ['first', 'absent']])
    await expect(mergeIndexParts(report, { storage, keys })).rejects.toThrow('folder index');
  await mergeIndexParts(report, { storage, keys: ['rest', 'first'] });
  // The files are named by their digests.
  expect(readdirSync(indexOf(dir))).toEqual(whole);
});
