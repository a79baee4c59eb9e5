import { existsSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { QuotaError } from '../../../src/base/errors.js';
import { listReports } from '../../../src/reports/catalog.js';
import { pruneReports } from '../../../src/reports/prune/prune.js';
import { openReport } from '../../../src/reports/report.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { type ReportOptions, writeReport } from '../../support/foreign-report.js';
import { tempDir } from '../../support/index.js';

const contents = (dir: string) => readdirSync(dir, { recursive: true }).sort();

function writeDay(dir: string, day: number, options: ReportOptions = {}) {
  return writeReport([[{ key: 'a' }], [{ key: 'b' }]], {
    dir,
    time: `2026-03-0${day}T01:00Z`,
    prefix: '',
    ...options,
  });
}

const sharing = (entry: { key: string }): ReportOptions => ({ edit: ({ files }) => files.push(entry) });

afterEach(() => vi.restoreAllMocks());

test('old reports go, with just the files that nothing else uses', async () => {
  const dir = tempDir();
  const first = writeDay(dir, 2, { shape: 'yandex' });
  const second = writeDay(dir, 3);
  const pinned = writeDay(dir, 4);
  renameSync(pinned.folder, join(dir, 'audit'));
  const kept = [writeDay(dir, 5, sharing(first.entries[0])), writeDay(dir, 6)];
  const running = [writeDay(dir, 1, sharing(second.entries[0])), writeDay(dir, 7)];
  for (const { folder } of running) rmSync(join(folder, 'manifest.checksum'));
  writeFileSync(join(dir, 'data', 'being-delivered.csv.gz'), 'x');
  const before = contents(dir);

  const plan = await pruneReports({ url: dir }, { keep: 2, dryRun: true });
  expect(contents(dir)).toEqual(before);
  expect(plan).toMatchObject({
    kept: [kept[1].folder, kept[0].folder],
    removed: [second.folder, first.folder],
    files: 2,
  });

  expect(await pruneReports({ url: kept[1].manifest }, { keep: 2 })).toEqual({ ...plan, dryRun: false });
  const gone = before.map((path) => join(dir, `${path}`)).filter((path) => !existsSync(path));
  expect(gone.filter((path) => !/2026-03-0[23]/.test(path))).toEqual(
    [first.paths[1], second.paths[1]].sort(),
  );
  expect(contents(dir).filter((path) => /^[^.].*2026-03-0[23]|^2026-03-0[23]/.test(`${path}`))).toEqual([]);
});

test('stopped after any step, it leaves only whole reports, and a second run finishes', async () => {
  const remove = DirectoryStorage.prototype.remove;
  for (let steps = 0, finished = false; !finished; steps++) {
    const dir = tempDir();
    const oldest = writeDay(dir, 1);
    writeDay(dir, 2, sharing(oldest.entries[0]));
    const newest = writeDay(dir, 3);

    let left = steps;
    const spy = vi.spyOn(DirectoryStorage.prototype, 'remove').mockImplementation(async function (keys) {
      for (const key of keys) {
        if (left-- === 0) throw new Error('killed');
        await remove.call(this, [key]);
      }
      return { retained: [] };
    });
    finished = await pruneReports({ url: dir }, { keep: 1 }).then(
      () => true,
      () => false,
    );
    spy.mockRestore();

    for (const { folder } of await listReports(new DirectoryStorage(dir))) {
      const { files } = await openReport({ url: join(dir, folder) });
      expect(files.filter(({ key }) => !existsSync(join(dir, key)))).toEqual([]);
    }
    await pruneReports({ url: dir }, { keep: 1 });
    expect(readdirSync(dir).sort()).toEqual(['.folder-index', '2026-03-03T01-00Z', 'data', 'hive']);
    expect(readdirSync(join(dir, 'data')).map((name) => join(dir, 'data', name))).toEqual(
      newest.paths.toSorted(),
    );
    expect(readdirSync(join(dir, 'hive'))).toHaveLength(1);
  }
});

test("a report dated in the future takes no real one's place", async () => {
  const dir = tempDir();
  const [old, newest] = [writeDay(dir, 1), writeDay(dir, 2)];
  const ahead = writeDay(dir, 3, {
    time: `${new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 16)}Z`,
  });
  expect(await pruneReports({ url: dir }, { keep: 1 })).toMatchObject({
    kept: [newest.folder, ahead.folder],
    removed: [old.folder],
  });
});

test('a report whose folder was pushed on goes by its exact time, with its own Hive link', async () => {
  const dir = tempDir();
  const pushed = writeDay(dir, 3, { details: { readFrom: '2026-03-01T01:00:10Z' } });
  writeDay(dir, 2);
  expect((await pruneReports({ url: dir }, { keep: 1 })).removed).toEqual([pushed.folder]);
  expect(readdirSync(join(dir, 'hive'))).toEqual(['dt=2026-03-02-01-00']);
});

test("a job's own report stays, even if it is dated before the others", async () => {
  const dir = tempDir();
  const [old, newest] = [writeDay(dir, 1), writeDay(dir, 2)];
  const own = writeDay(dir, 3, { details: { readFrom: '2026-03-01T12:00:00Z' } });
  expect(await pruneReports({ url: dir }, { keep: 1 }, `${basename(own.folder)}/`)).toMatchObject({
    kept: [newest.folder, own.folder],
    removed: [old.folder],
  });
});

test('a full store can be pruned', async () => {
  const dir = tempDir();
  const [old] = [writeDay(dir, 1), writeDay(dir, 2)];
  vi.spyOn(DirectoryStorage.prototype, 'put').mockRejectedValue(new QuotaError('full'));
  await pruneReports({ url: dir }, { keep: 1 });
  expect([old.folder, ...old.paths].filter(existsSync)).toEqual([]);
});

test('nothing goes while a kept report is damaged', async () => {
  for (const damage of [
    (report) => rmSync(report.paths[0]),
    (report) => writeFileSync(report.manifest, '{}'),
  ]) {
    const dir = tempDir();
    writeDay(dir, 1);
    damage(writeDay(dir, 2));
    const before = contents(dir);
    await expect(pruneReports({ url: dir }, { keep: 1 })).rejects.toThrow('damaged');
    expect(contents(dir)).toEqual(before);
  }
});

test('neither a key nor a link makes it remove a file elsewhere', async () => {
  const parent = tempDir();
  const dir = join(parent, 'daily');
  writeFileSync(join(parent, 'precious'), 'x');
  const bad = writeDay(dir, 1, sharing({ key: 'data/../../precious', size: 1, MD5checksum: '0'.repeat(32) }));
  writeDay(dir, 3);
  expect(await pruneReports({ url: dir }, { keep: 1 })).toMatchObject({
    removed: [],
    skipped: [{ file: bad.manifest }],
  });

  writeDay(dir, 2);
  renameSync(join(dir, 'data'), join(parent, 'elsewhere'));
  symlinkSync(join(parent, 'elsewhere'), join(dir, 'data'));
  await expect(pruneReports({ url: dir }, { keep: 1 })).rejects.toThrow('leads outside');
  expect(readdirSync(join(parent, 'elsewhere'))).toHaveLength(6);
  expect(existsSync(join(parent, 'precious'))).toBe(true);
});

test('the bytes that a versioned bucket keeps are not said to be freed', async ({ onTestFinished }) => {
  const dir = tempDir();
  for (const day of [1, 2]) writeDay(dir, day);
  const spy = vi
    .spyOn(DirectoryStorage.prototype, 'remove')
    .mockImplementation(async (keys) => ({ retained: keys }));
  onTestFinished(() => spy.mockRestore());
  const { bytes, retainedBytes } = await pruneReports({ url: dir }, { keep: 1 });
  expect(bytes).toBeGreaterThan(0);
  expect(retainedBytes).toBe(bytes);
});
