import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type DiffOptions, diffReports, type ListOptions } from '../../../src/reports/diff/diff.js';
import { openReport } from '../../../src/reports/report.js';
import {
  REPORT_SHAPES,
  type ReportOptions,
  type ReportRow,
  writeReport,
} from '../../support/foreign-report.js';
import { tempDir } from '../../support/index.js';

type Side = [rows: ReportRow[], options?: ReportOptions];

async function diff(old: Side, next: Side, options?: DiffOptions) {
  const open = ([rows, options]: Side, time: string) =>
    openReport({ url: writeReport([rows], { time, ...options }).dir });
  return diffReports(await open(old, '2026-03-01T01:00Z'), await open(next, '2026-03-02T01:00Z'), options);
}

const named = (...keys: string[]) => keys.map((key) => ({ key }));
const many = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, n) => ({ key: `${prefix}${n}` }));
const listOf = (options: Partial<ListOptions> = {}): ListOptions => ({
  changes: ['removed'],
  format: 'rclone',
  path: join(tempDir(), 'list'),
  ...options,
});

test('any two reports differ as their objects do, whoever wrote them', async () => {
  const key = fc.string({ unit: fc.constantFrom(...'aA +%2,"/é\n'), minLength: 1, maxLength: 2 });
  const objects = fc.dictionary(key, fc.record({ size: fc.nat(1), eTag: fc.constantFrom('x', 'y', null) }), {
    minKeys: 20,
    maxKeys: 80,
  });
  const shape = fc.constantFrom(...REPORT_SHAPES);
  const property = fc.asyncProperty(objects, objects, shape, shape, async (old, next, oldShape, newShape) => {
    const rows = (side: typeof old) => Object.entries(side).map(([key, row]) => ({ key, ...row }));
    const list = listOf({ format: 'batch', changes: ['removed', 'changed'] });
    const found = await diff([rows(old), { shape: oldShape }], [rows(next), { shape: newShape }], {
      force: true,
      list,
    });

    const added = Object.keys(next).filter((key) => !old[key]);
    const removed = Object.keys(old).filter((key) => !next[key]);
    const changed = Object.keys(old).filter(
      (key) =>
        next[key] &&
        (old[key].size !== next[key].size || ['xy', 'yx'].includes(`${old[key].eTag}${next[key].eTag}`)),
    );
    expect(found).toMatchObject({ added: added.length, removed: removed.length, changed: changed.length });
    const lines = readFileSync(list.path, 'utf8').split('\n').slice(0, -1);
    expect(lines.map((line) => line.split(',').map(decodeURIComponent))).toEqual(
      [...removed, ...changed].sort().map((key) => ['photos', key]),
    );
  });
  await fc.assert(property, { seed: 6, numRuns: 8 });
});

test('only current objects are compared, and a new time alone is no change', async () => {
  const old = [...named('deleted', 'touched'), { key: 'rewritten', size: 1 }];
  const next = [
    { key: 'deleted', version: '1', latest: false },
    { key: 'deleted', version: '2', marker: true },
    { key: 'touched', time: '2026-02-02T00:00Z' },
    { key: 'rewritten', size: 1, version: '1', latest: false },
    { key: 'rewritten', size: 5, version: '2' },
  ];
  expect(await diff([old], [next, { versions: true }])).toMatchObject({
    added: 0,
    removed: 1,
    changed: 1,
    unchanged: 1,
    bytes: { added: 0, removed: 100, changed: 5 },
    examples: { added: [], removed: ['deleted'], changed: ['rewritten'] },
  });
  const byTime = await diff([old], [next, { versions: true, shape: 'yandex' }], {
    compare: ['LastModifiedDate'],
  });
  expect(byTime.examples.changed).toEqual(['touched']);
});

test('ETags that are missing, or of uploads in parts, show no change', async () => {
  const pairs = {
    differs: ['a', 'b'],
    spelling: ['AB', 'ab'],
    parts: ['a-2', 'b-3'],
    oneInParts: ['a', 'b-12'],
    sameParts: ['a-2', 'a-2'],
    lacking: [null, 'b'],
  };
  const side = (index: number) => [
    ...Object.entries(pairs).map(([key, eTags]) => ({ key, eTag: eTags[index] })),
    { key: 'grown', eTag: `${index}-2`, size: index },
  ];
  expect(await diff([side(0)], [side(1)])).toMatchObject({
    unchanged: 5,
    incomparable: 3,
    examples: { changed: ['differs', 'grown'] },
  });
});

describe("a table's report against a bucket's", () => {
  const from = (source: string, sourceKind?: string): ReportOptions => ({
    details: { sourceKind, scope: { source, bucket: 'photos', prefix: '', versions: 'current' } },
  });
  const [rows, uploading] = [named('a', 'b'), named('a', 'b', 'uploading')];

  test.each([
    ['both say which they are', from('db', 'table'), from('store', 'listing')],
    ["the bucket's is AWS's", from('db', 'table'), {}],
    ['only their URLs tell', from('postgres://db/app'), from('s3:// at AWS')],
    ['they have only names', from('db'), from('store')],
  ])('gives counts but no list if %s', async (_name, table, bucket) => {
    const list = listOf({ changes: ['added'] });
    await expect(diff([rows, table], [uploading, bucket], { list })).rejects.toThrow('stocktake reconcile');
    expect((await diff([rows, table], [uploading, bucket])).added).toBe(1);
    expect((await diff([rows, table], [uploading, bucket], { list, force: true })).list?.keys).toBe(1);
  });

  test("compares no row's time with an object's, though two buckets' times count", async () => {
    const fileSchema =
      'message m { required binary key; optional int64 size; optional int64 last_modified_date; }';
    const noETags: ReportOptions = {
      shape: 'parquet',
      edit: (manifest) => Object.assign(manifest, { fileSchema }),
    };
    const later: Side = [[{ key: 'a', time: '2026-01-01T00:00:01Z' }]];
    expect(await diff([named('a'), { ...noETags, ...from('db', 'table') }], later)).toMatchObject({
      compared: ['Size'],
      changed: 0,
    });
    expect(await diff([named('a'), { ...noETags, ...from('s3', 'listing') }], later)).toMatchObject({
      changed: 1,
    });
  });
});

describe('a list of removed objects', () => {
  const at = (time: string) => `2026-03-01T${time}Z`;
  const exact = (folder: string, from: string, until: string): ReportOptions => ({
    time: at(folder),
    details: { readFrom: at(from), readUntil: at(until) },
  });
  const rough = (folder: string, bucket = 'photos'): ReportOptions => ({
    time: at(folder),
    bucket,
    prefix: '',
  });
  const removed = (old: ReportOptions, next: ReportOptions, rows: ReportRow[] = named('a', 'b')) =>
    diff([rows, old], [named('a'), next], { list: listOf() });

  test.each([
    ['seconds apart', exact('01:00', '01:00:01', '01:00:05'), exact('01:00', '01:00:06', '01:00:09')],
    [
      'the first in a later folder',
      exact('01:02', '01:00:01', '01:00:05'),
      exact('01:00', '01:00:06', '01:00:09'),
    ],
    ['of one configuration, with rough times', rough('01:00'), rough('01:01')],
    ['of one configuration, with one rough time', rough('01:01'), exact('01:02', '01:00:30', '01:00:40')],
    ['hours apart, with rough times', rough('01:00', 'backup'), rough('04:00')],
  ])('needs the right order of reports %s', async (_name, first, second) => {
    expect((await removed(first, second)).list?.keys).toBe(1);
    await expect(removed(second, first)).rejects.toThrow('out of order');
  });

  test.each([
    ['overlap', exact('01:00', '01:00:00', '03:00:00'), exact('02:00', '02:00:00', '02:01:00')],
    ['have rough times that are close', rough('01:00', 'backup'), rough('01:02')],
    [
      'have a rough time that may have been pushed on',
      exact('01:00', '01:00:30', '01:00:40'),
      rough('01:01', 'backup'),
    ],
    ['include one dated in the future', rough('01:00'), { time: '2999-01-01T00:00Z', prefix: '' }],
  ])('is refused in both orders if the reports %s', async (_name, first, second) => {
    await expect(removed(first, second)).rejects.toThrow('out of order');
    await expect(removed(second, first)).rejects.toThrow('out of order');
  });

  test("is refused if the old report's rows show that its job ran on", async () => {
    const rows = [{ key: 'a' }, { key: 'live', time: at('05:00') }];
    await expect(removed(rough('01:00', 'backup'), rough('04:00'), rows)).rejects.toThrow('out of order');
  });
});

describe('reports that do not belong together', () => {
  const bucket = [...many('logs/', 30), ...many('photos/', 10)];

  test.each([
    [
      'state different prefixes',
      [bucket, { prefix: '' }],
      [bucket.slice(0, 30), { prefix: 'logs/' }],
      'cover different prefixes',
    ],
    ['show different prefixes', [bucket], [bucket.slice(30)], 'seem to cover'],
    ['share no keys', [bucket], [many('tenant/logs/', 30)], 'almost no keys'],
    ['share one key', [bucket], [[bucket[0], ...many('x', 30)]], 'almost no keys'],
    ['end in an empty one', [bucket], [[]], 'almost no keys'],
  ] as [string, Side, Side, string][])('are refused if they %s', async (_name, old, next, message) => {
    await expect(diff(old, next)).rejects.toThrow(message);
    expect((await diff(old, next, { force: true })).removed).toBeGreaterThan(0);
  });

  test('a bucket that was emptied is counted by its own configuration, but gives no list', async () => {
    const emptied = (options?: DiffOptions) => {
      const place = { dir: tempDir(), prefix: '' };
      return diff([bucket, place], [[], place], options);
    };
    expect(await emptied()).toMatchObject({ removed: bucket.length, unchanged: 0 });
    await expect(emptied({ list: listOf() })).rejects.toThrow('almost no keys');
  });

  test('a doubtful pair can be counted, but gives no list', async () => {
    for (const pair of [
      [bucket, bucket.slice(0, 30)],
      [[], bucket],
    ]) {
      const directory = tempDir();
      const list = listOf({ path: join(directory, 'list') });
      await expect(diff([pair[0]], [pair[1]])).resolves.toMatchObject({ changed: 0 });
      await expect(diff([pair[0]], [pair[1]], { list })).rejects.toThrow('--force');
      expect(readdirSync(directory)).toEqual([]);
    }
  });

  test('an object written after the new report was taken is not listed as removed', async () => {
    const later: Side = [[...bucket, ...named('logs/just-written')], { time: '2026-03-03T01:00Z' }];
    await expect(diff(later, [bucket], { list: listOf() })).rejects.toThrow('out of order');
    expect((await diff(later, [bucket], { list: listOf({ changes: ['added'] }) })).removed).toBe(1);
    expect((await diff(later, [bucket], { list: listOf(), force: true })).list?.keys).toBe(1);
  });

  test('a folder may vanish from reports that state the same prefix', async () => {
    const found = await diff([bucket, { prefix: '' }], [bucket.slice(30), { prefix: '' }], {
      list: listOf(),
    });
    expect(found.list?.keys).toBe(30);
  });
});

describe('a list of keys', () => {
  const kept = named('kept');

  test('for rclone never names another object', async () => {
    const plain = [' a ', '"q", #1;', '.hidden/...', 'b\\c', 'é'];
    const unlistable = ['x\nkept', 'kept\r', 'kept/', '/kept', 'a//b', 'a/../kept', './kept', 'a␊b'];
    const old: Side = [[...kept, ...named(...plain, ...unlistable)]];
    await expect(diff(old, [kept], { list: listOf() })).rejects.toThrow('8 of the keys');

    const list = listOf({ skipUnlistable: true });
    expect((await diff(old, [kept], { list })).list).toEqual({ path: list.path, keys: 5, skipped: 8 });
    expect(readFileSync(list.path, 'utf8')).toBe(`${plain.join('\n')}\n`);
  });

  test('for Batch Operations names the bucket that has the objects', async () => {
    const old: Side = [named('kept', 'a b+c/d'), { bucket: 'backup' }];
    const list = listOf({ format: 'batch' });
    await diff(old, [kept], { list });
    expect(readFileSync(list.path, 'utf8')).toBe('backup,a%20b%2Bc/d\n');
    await expect(diff(old, [kept], { list: { ...list, changes: ['added', 'removed'] } })).rejects.toThrow(
      '--bucket',
    );
  });

  test('is not made from a report with an object twice', async () => {
    await expect(diff([kept], [[...kept, ...kept]], { list: listOf() })).rejects.toThrow('listed twice');
  });
});
