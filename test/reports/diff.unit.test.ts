import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type DiffOptions, diffReports } from '../../src/reports/diff.js';
import type { KeyListOptions } from '../../src/reports/key-list.js';
import { openReport } from '../../src/reports/report.js';
import { REPORT_SHAPES, type ReportOptions, type ReportRow, writeReport } from '../support/foreign-report.js';
import { tempDir } from '../support/index.js';

type Side = [rows: ReportRow[], options?: ReportOptions];

async function diff(old: Side, next: Side, options?: DiffOptions) {
  const open = ([rows, options]: Side) => openReport({ url: writeReport([rows], options).dir });
  return diffReports(await open(old), await open(next), options);
}

const named = (...keys: string[]) => keys.map((key) => ({ key }));
const many = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, n) => ({ key: `${prefix}${n}` }));
const listOf = (options: Partial<KeyListOptions> = {}): KeyListOptions => ({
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
      (key) => next[key] && JSON.stringify(old[key]) !== JSON.stringify(next[key]),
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
    const later: Side = [[...bucket, ...named('logs/just-written')], { time: '2026-03-02T01:00Z' }];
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
