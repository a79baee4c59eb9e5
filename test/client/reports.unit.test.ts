import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  DamagedReportError,
  openReport,
  pruneReports,
  UsageError,
  verifyReport,
} from '../../src/client/library.js';
import { writeReport } from '../support/foreign-report.js';
import { tempDir } from '../support/index.js';

test('a program can ask what the commands answer', async () => {
  const first = writeReport([[{ key: 'a' }]]);
  const rows = [{ key: 'a' }, { key: 'b/1', eTag: 'x' }, { key: 'b/2', eTag: 'x' }];
  const { dir, manifest } = writeReport([rows], { dir: first.dir, time: '2026-03-02T01:00Z' });
  const [old, report] = [await openReport(first.folder), await openReport(dir)];

  expect(report).toMatchObject({ manifest, bucket: 'photos', time: new Date('2026-03-02T01:00Z') });
  expect(await report.verify()).toMatchObject({ ok: true, objects: 3 });
  expect(await report.summarize({ prefix: 'b/' })).toMatchObject({ objects: 2, bytes: 200 });
  expect(await report.duplicates()).toMatchObject({ largest: [{ keys: ['b/1', 'b/2'] }] });
  expect(await old.diff(report)).toMatchObject({ added: 2, removed: 0 });
  expect(await report.query('SELECT max(key) AS last FROM inventory')).toEqual([{ last: 'b/2' }]);
  expect(await report.query('FROM range(5000)')).toHaveLength(5000);
  expect(await pruneReports(dir, { keep: 1 })).toMatchObject({ removed: [first.folder] });
});

test('wrong options and damage are errors of their own classes, and remove nothing', async () => {
  const { dir, paths, manifest } = writeReport([[{ key: 'a' }]]);
  const report = await openReport(dir);
  for (const call of [
    () => pruneReports(dir, { keep: 0 }),
    () => pruneReports(dir, {}),
    () => pruneReports(dir, { keep: 1, dryrun: true }),
    () => report.summarize({ top: '1; SELECT 1' }),
    () => report.verify({ maxAgeMs: '26h' }),
    () => report.diff(dir),
    () => report.diff(report, { compare: ['Colour'] }),
    () => report.diff(report, { list: { changes: ['gone'], path: `${dir}/list` } }),
  ]) {
    await expect(call(), `${call}`).rejects.toThrow(UsageError);
  }
  expect((await report.verify()).ok).toBe(true);

  rmSync(paths[0]);
  await expect(report.summarize()).rejects.toMatchObject({ damage: [{ file: paths[0] }] });
  writeFileSync(manifest, '{}');
  await expect(openReport(dir)).rejects.toThrow(DamagedReportError);
  expect(await verifyReport(dir)).toMatchObject({ ok: false, problems: [{ file: manifest }] });
});

test("an abort or a sink's error ends a query, reaches the caller as it is, and leaves no files", async () => {
  const scratch = tempDir();
  const report = await openReport(writeReport([[{ key: 'a' }]]).dir, { tempDir: scratch });
  const reason = new Error('enough');
  const controller = new AbortController();
  let seen = 0;
  const onProgress = (text: string) => text === 'Running the query' && seen++ > 0 && controller.abort(reason);

  const endless = 'SELECT sum(hash(range)) FROM range(1000000000000)';
  await expect(report.query(endless, { signal: controller.signal, onProgress })).rejects.toBe(reason);
  await expect(report.queryInBatches('FROM range(1000000000000)', () => Promise.reject(reason))).rejects.toBe(
    reason,
  );
  expect(readdirSync(scratch)).toEqual([]);
});

test('an error late in a result is not taken for its end', async () => {
  const report = await openReport(writeReport([[{ key: 'a' }]]).dir);
  const sql = "SELECT if(range < 400000, range, error('late')) FROM range(400001)";
  await expect(report.queryInBatches(sql, () => {})).rejects.toThrow('late');
});
