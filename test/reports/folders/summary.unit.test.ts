import { expect, test } from 'vitest';
import { summarize } from '../../../src/reports/folders/summary.js';
import { findDuplicates } from '../../../src/reports/inspect/duplicates.js';
import { openReport } from '../../../src/reports/report.js';
import { type ReportOptions, type ReportRow, writeReport } from '../../support/foreign-report.js';

const open = (rows: ReportRow[], options?: ReportOptions) =>
  openReport({ url: writeReport([rows], options).dir });
const group = (name: string | null, objects: number, bytes: number | null) => ({ name, objects, bytes });

const ROWS: ReportRow[] = [
  { key: 'logs/2025/a', size: 2 ** 30, time: '2020-01-01T00:00Z', storageClass: 'GLACIER' },
  { key: 'logs/2026/b', size: 2 ** 17, time: '2026-02-22T01:00Z' },
  { key: 'logs/2026/b', size: 1000, time: '2026-01-15T00:00Z', version: 'old', latest: false },
  { key: 'é (1)/c/d', size: 2 ** 17 - 1, time: '2026-02-22T01:01Z' },
  { key: 'top', size: 0, time: '2026-03-01T02:00Z' },
  { key: 'logs/gone', marker: true, time: '2026-02-28T00:00Z' },
];

test('a summary adds up by prefix, class, age, size and version', async () => {
  expect(await summarize(await open(ROWS, { versions: true }), { top: 2 })).toMatchObject({
    objects: 6,
    bytes: 2 ** 30 + 2 ** 18 + 999,
    byPrefix: [group('logs/', 4, 2 ** 30 + 2 ** 17 + 1000), group('é (1)/', 1, 2 ** 17 - 1)],
    otherPrefixes: { objects: 1, bytes: 0 },
    byStorageClass: [group('GLACIER', 1, 2 ** 30), group('STANDARD', 5, 2 ** 18 + 999)],
    byAge: [
      group('under 7 days', 3, 2 ** 17 - 1),
      group('7 to 30 days', 1, 2 ** 17),
      group('30 to 90 days', 1, 1000),
      group('3 years or more', 1, 2 ** 30),
    ],
    bySize: [
      group('empty', 1, 0),
      group('under 128 KiB', 2, 2 ** 17 + 999),
      group('128 KiB to 1 MiB', 1, 2 ** 17),
      group('1 GiB or more', 1, 2 ** 30),
      group(null, 1, 0),
    ],
    versions: {
      current: { objects: 4 },
      old: { objects: 1, bytes: 1000 },
      deleteMarkers: { objects: 1 },
      oldByStorageClass: [group('STANDARD', 1, 1000)],
    },
  });
});

test('a summary can look deeper, or inside a prefix', async () => {
  const report = await open(ROWS, { versions: true, shape: 'parquet' });
  const names = async (options: object) =>
    (await summarize(report, options)).byPrefix.map(({ name }) => name);
  expect(await names({ depth: 2 })).toEqual(['logs/2025/', 'logs/2026/', 'é (1)/c/', '', 'logs/']);
  expect(await names({ prefix: 'é (1)/' })).toEqual(['é (1)/c/']);
  expect(await names({ prefix: 'logs' })).toEqual(['logs/2025/', 'logs/2026/', 'logs/']);
  expect(await summarize(report, { prefix: 'nothing' })).toMatchObject({
    objects: 0,
    bytes: 0,
    byPrefix: [],
  });
});

test('a report without sizes has no bytes, and no duplicates can be found in it', async () => {
  const edit = (manifest: object) =>
    Object.assign(manifest, { fileSchema: 'message m { required binary key; }' });
  const report = await open([{ key: 'a/b' }], { shape: 'parquet', edit });
  expect(await summarize(report)).toMatchObject({
    objects: 1,
    bytes: null,
    byPrefix: [group('a/', 1, null)],
    byAge: [],
  });
  await expect(async () => findDuplicates(report, { top: 1, keys: 1 })).rejects.toThrow('no Size or ETag');
});

test('duplicates are current objects with the same ETag and size, most wasteful first', async () => {
  const copies = (keys: string, row: Partial<ReportRow>) => [...keys].map((key) => ({ key, ...row }));
  const rows = [
    ...copies('cba', { eTag: 'small', size: 10 }),
    ...copies('de', { eTag: 'big', size: 500 }),
    ...copies('fg', { eTag: 'tiny', size: 1 }),
    ...copies('h', { eTag: 'big', size: 501 }),
    ...copies('h', { eTag: 'big', size: 500, version: 'old', latest: false }),
    ...copies('ij', { eTag: 'empty', size: 0 }),
    ...copies('kl', { eTag: null, size: 7 }),
  ];
  expect(await findDuplicates(await open(rows, { versions: true }), { top: 2, keys: 2 })).toMatchObject({
    sets: 3,
    extraCopies: 4,
    wastedBytes: 521,
    largest: [
      { eTag: 'big', size: 500, copies: 2, wastedBytes: 500, keys: ['d', 'e'] },
      { eTag: 'small', size: 10, copies: 3, wastedBytes: 20, keys: ['a', 'b'] },
    ],
  });
});

test('an object listed twice is not called its own duplicate', async () => {
  const report = await open([{ key: 'a' }, { key: 'a' }]);
  await expect(findDuplicates(report, { top: 1, keys: 1 })).rejects.toThrow('listed twice');
});
