import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pruneReports, releaseReports } from '../../../src/client/reports.js';
import { checkForLoss, findHold, HOLD_FILE } from '../../../src/reports/prune/hold.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { writeReport } from '../../support/foreign-report.js';
import { stocktake, tempDir } from '../../support/index.js';

/** A configuration's folder, to which each call of `add` adds the next day's report with these totals. */
function configuration() {
  const dir = tempDir();
  const storage = new DirectoryStorage(dir);
  let day = 0;
  const add = (
    objects: number,
    objectBytes?: number,
    time = `2026-03-${`${++day}`.padStart(2, '0')}T01:00Z`,
  ) => writeReport([[{ key: 'a' }]], { dir, time, prefix: '', details: { objects, objectBytes } }).folder;
  return { dir, storage, add, check: (percent = 50) => checkForLoss(storage, percent) };
}

test.each([
  [[100, 1000], [50, 500], 50, false],
  [[100, 1000], [49, 1000], 50, true],
  [[100, 1000], [200, 499], 50, true],
  [[100, 1000], [100, undefined], 50, false],
  [[100, undefined], [0, undefined], 50, true],
  [[0, 0], [0, 0], 0, false],
  [[100, 1000], [89, 1000], 10, true],
  [[100, 1000], [0, 0], 100, false],
])('from %j to %j, with a limit of %i%%, a hold is %s', async (before, after, percent, isNew) => {
  const { add, check } = configuration();
  add(...before);
  add(...after);
  expect(await check(percent)).toMatchObject({ isNew });
});

test('a hold outlasts later reports and prunes, is new only once, and ends with its release', async () => {
  const { dir, add, check } = configuration();
  const before = [add(100), add(100)];
  expect(await check()).toEqual({ isNew: false });
  const smaller = add(10);
  const hold = {
    before: { report: '2026-03-02T01-00Z', objects: 100 },
    after: { report: '2026-03-03T01-00Z', objects: 10 },
  };
  // An attempt that is repeated must still call the webhook.
  expect([await check(), await check()]).toEqual(Array(2).fill({ hold, isNew: true }));
  add(200);
  expect(await check()).toEqual({ hold, isNew: false });

  const pruned = await stocktake(['report', 'prune', dir, '--keep', '1', '--json']);
  expect(JSON.parse(pruned.stdout)).toMatchObject({ removed: [smaller], held: before.toReversed(), hold });
  expect(pruned.stderr).toContain(`stocktake report release ${dir}`);
  const listed = await stocktake(['report', 'list', dir]);
  expect(listed.stdout.split('\n').map((line) => line.endsWith(' held'))).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
  expect(listed.stderr).toContain(`stocktake report release ${dir}`);
  expect(before.map((folder) => existsSync(folder))).toEqual([true, true]);

  expect((await stocktake(['report', 'release', dir])).stdout).toContain('from 100 objects at 2026-03-02');
  expect(await releaseReports(dir)).toBeUndefined();
  expect(await check()).toEqual({ isNew: false });
  expect(await pruneReports(dir, { keep: 1 })).toMatchObject({ removed: before.toReversed(), held: [] });
  await expect(releaseReports(join(dir, 'mistyped'))).rejects.toThrow('no finished report');
});

test('a loss in a report that no run checked is held at once, and reported by the next', async () => {
  const { dir, add, check } = configuration();
  const first = add(100);
  await check();
  add(10);
  add(10);
  expect(await pruneReports(dir, { keep: 2 })).toMatchObject({ removed: [], held: [first] });
  expect(await check()).toMatchObject({ isNew: true, hold: { after: { report: '2026-03-02T01-00Z' } } });
});

test('unfinished reports and those dated in the future are no loss, and nor is anything without a schedule', async () => {
  const { storage, add, check } = configuration();
  add(100);
  rmSync(join(add(1), 'manifest.checksum'));
  add(1, undefined, '2999-01-01T00:00Z');
  add(100);
  expect(await check()).toEqual({ isNew: false });
  add(1);
  expect(await findHold(storage)).toBeDefined();

  const byHand = configuration();
  byHand.add(100);
  byHand.add(1);
  expect(await findHold(byHand.storage)).toBeUndefined();
});

test('nothing is pruned while the record of holds is damaged', async () => {
  const { dir, add } = configuration();
  const first = add(100);
  add(100);
  writeFileSync(join(dir, HOLD_FILE), '{"hold":');
  await expect(pruneReports(dir, { keep: 1 })).rejects.toThrow(`${HOLD_FILE} is damaged`);
  expect(existsSync(join(first, 'manifest.checksum'))).toBe(true);
});
