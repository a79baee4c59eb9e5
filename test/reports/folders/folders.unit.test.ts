// Every answer from a folder index is checked against a plain sum over the rows.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  folderHistory,
  largestFolders,
  listFolders,
  listReports,
  monthlyBill,
  openReport,
  pruneReports,
} from '../../../src/client/reports.js';
import { REPORT_SHAPES, type ReportRow, writeReport } from '../../support/foreign-report.js';
import { tempDir } from '../../support/index.js';

const GIB = 2 ** 30;
const DAY = 86_400_000;
const TAKEN = '2026-03-01T01:00Z';

function groupOf(key: string, prefix: string, depth: number): string {
  const start = prefix && !prefix.endsWith('/') && key[prefix.length] === '/' ? `${prefix}/` : prefix;
  const folders = key.slice(start.length).split('/').slice(0, -1);
  return (
    start +
    folders
      .slice(0, depth)
      .map((name) => `${name}/`)
      .join('')
  );
}

const bytesOf = (rows: ReportRow[]) => rows.reduce((sum, { size }) => sum + (size ?? 0), 0);
const totalsOf = (rows: ReportRow[]) => ({ objects: rows.length, bytes: bytesOf(rows) });
const under = (rows: ReportRow[], prefix: string) => rows.filter(({ key }) => key.startsWith(prefix));

/** Largest first, and equals in the order of their bytes. */
function sumBy(rows: ReportRow[], nameOf: (row: ReportRow) => string) {
  const groups = new Map<string, ReportRow[]>();
  for (const row of rows) groups.get(nameOf(row))?.push(row) ?? groups.set(nameOf(row), [row]);
  return [...groups]
    .map(([name, some]) => ({ name, ...totalsOf(some) }))
    .sort(
      (a, b) =>
        b.bytes - a.bytes ||
        b.objects - a.objects ||
        Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)),
    );
}

const byPrefix = (rows: ReportRow[], prefix: string, depth = 1) =>
  sumBy(under(rows, prefix), ({ key }) => groupOf(key, prefix, depth));
const unordered = (groups) =>
  Object.fromEntries(groups.map(({ name, objects, bytes }) => [name, [objects, bytes]]));

const anyKey = fc.array(
  fc.constantFrom('a', 'b', '/', '/', 'a/', 'b/', ' ', '%2F', '+', "'", '\n', 'é', '😀', '.*'),
  { minLength: 1, maxLength: 6 },
);
const anyRow = fc.record({
  key: anyKey.map((parts) => parts.join('')),
  size: fc.constantFrom(0, 1, 2 ** 17, 5 * GIB),
  time: fc.constantFrom('2026-02-28T00:00Z', '2020-01-01T00:00Z'),
  storageClass: fc.constantFrom('STANDARD', 'GLACIER'),
  latest: fc.boolean(),
  marker: fc.boolean(),
});

test.each(REPORT_SHAPES)(
  'a summary equals the sum over the rows, for any keys and prefix (%s)',
  async (shape) => {
    const question = fc.tuple(fc.nat(), fc.nat(5), fc.integer({ min: 1, max: 3 }));
    const files = fc.array(fc.array(anyRow, { minLength: 10, maxLength: 30 }), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.asyncProperty(
      files,
      fc.array(question, { minLength: 4, maxLength: 4 }),
      async (files, questions) => {
        const report = await openReport(writeReport(files, { shape, versions: true }).dir);
        for (const [pick, length, depth] of questions) {
          const prefix = [...files.flat()[pick % files.flat().length].key].slice(0, length).join('');
          const rows = under(files.flat(), prefix);
          const summary = await report.summarize({
            prefix,
            depth,
            top: 1000,
            price: 2,
            classPrices: { glacier: 0.5 },
          });
          const old = rows.filter(({ latest, marker }) => !latest && !marker);
          const cost = (some: ReportRow[]) =>
            expect.closeTo(
              some.reduce(
                (sum, row) => sum + (row.size / GIB) * (row.storageClass === 'GLACIER' ? 0.5 : 2),
                0,
              ),
              9,
            );
          expect(summary).toMatchObject({
            ...totalsOf(rows),
            monthlyCost: cost(rows),
            byPrefix: byPrefix(rows, prefix, depth).map((group) => ({
              ...group,
              monthlyCost: cost(rows.filter(({ key }) => groupOf(key, prefix, depth) === group.name)),
            })),
            byStorageClass: sumBy(rows, (row) => row.storageClass),
            versions: {
              old: { ...totalsOf(old), monthlyCost: cost(old) },
              deleteMarkers: totalsOf(rows.filter((row) => row.marker)),
            },
          });
          const bands = {
            0: 'empty',
            1: 'under 128 KiB',
            [2 ** 17]: '128 KiB to 1 MiB',
            [5 * GIB]: '1 GiB or more',
          };
          expect(unordered(summary.bySize)).toEqual(unordered(sumBy(rows, ({ size }) => bands[size])));
          expect(unordered(summary.byAge)).toEqual(
            unordered(sumBy(rows, ({ time }) => (time > '2026' ? 'under 7 days' : '3 years or more'))),
          );
        }
      },
    );
    await fc.assert(property, { numRuns: 2, seed: REPORT_SHAPES.indexOf(shape), endOnFailure: true });
  },
);

describe('with a folder for every object', () => {
  const rows: ReportRow[] = [
    ...Array.from({ length: 10_500 }, (_, n) => ({ key: `uploads/${n}/file`, size: n % 3 })),
    ...Array.from({ length: 1000 }, (_, n) => ({ key: `uploads/many/${n}`, size: 0 })),
    ...Array.from({ length: 30 }, (_, n) => ({ key: `tenants/${n % 5}/x/${n}`, size: n })),
    { key: `${'deep/'.repeat(25)}file`, size: 7 },
  ];
  const write = (options = {}) => writeReport([rows.slice(0, 5000), rows.slice(5000)], options);

  test('large folders need no data file, and small ones are scanned', async () => {
    const { dir, paths } = write();
    const report = await openReport(dir);
    const check = async (prefix: string, depth = 1, top = 20) =>
      expect(await report.summarize({ prefix, depth, top })).toMatchObject({
        ...totalsOf(under(rows, prefix)),
        byPrefix: byPrefix(rows, prefix, depth).slice(0, top),
      });
    await check('uploads/9000/');
    await check('uploads/', 1, 200);
    await check('deep/', 22);
    expect(
      await listFolders(dir, { prefix: 'uploads/', sort: 'objects', offset: 1, limit: 2 }),
    ).toMatchObject({
      total: 10_501,
      folders: [{ prefix: 'uploads/0/' }, { prefix: 'uploads/1/' }],
    });

    for (const path of paths) rmSync(path);
    for (const prefix of ['', 'uploads/', 'uploads/many/', 'tenants/3/', 'ten', 'absent/'])
      await check(prefix);
    expect(await listFolders(dir, { prefix: 'uploads/', limit: 3 })).toMatchObject({
      objects: 11_500,
      total: null,
    });
    expect((await largestFolders(dir, { limit: 3 })).map(({ prefix }) => prefix)).toEqual([
      'uploads/',
      'tenants/',
      'tenants/4/',
    ]);
    await expect(check('uploads/9000/')).rejects.toThrow('damaged');
  });

  test('a bill of small folders survives pruning, and what was never kept is not guessed', async () => {
    const { dir } = write({ time: '2026-03-01T00:00Z' });
    writeReport([[]], { dir, time: '2026-04-01T00:00Z' });
    const options = { month: '2026-03', prefix: 'uploads/' };
    const before = await monthlyBill(dir, options);
    expect(before.lines).toHaveLength(10_501);
    await pruneReports(dir, { keep: 1 });
    expect(await monthlyBill(dir, options)).toEqual(before);
    await expect(monthlyBill(dir, { month: '2026-03', depth: 2 })).rejects.toThrow('pruned');
    expect(await folderHistory(dir, { depth: 2 })).toMatchObject({
      points: [totalsOf(rows), { objects: 0 }],
      unknown: [{ reason: expect.stringContaining('pruned') }],
    });
  });
});

test('histories and bills equal the sums over the rows, before and after pruning', async () => {
  const times = ['2026-02-20T00:00Z', TAKEN, '2026-03-17T12:30Z', '2026-04-02T00:00Z'];
  const days = fc.sample(fc.array(anyRow, { minLength: 20, maxLength: 40 }), {
    numRuns: times.length,
    seed: 7,
  });
  const dir = tempDir();
  for (const [at, time] of times.entries())
    writeReport([days[at]], { dir, time, versions: true, shape: REPORT_SHAPES[at] });
  const [start, end] = [Date.UTC(2026, 2), Date.UTC(2026, 3)];
  const clamp = (time = '2100') => Math.min(end, Math.max(start, Date.parse(time)));

  async function check(prefix: string, depth: number) {
    const inGroup = (rows: ReportRow[], name: string) =>
      under(rows, prefix).filter(({ key }) => groupOf(key, prefix, depth) === name);
    const names = (rows: ReportRow[]) =>
      byPrefix(rows, prefix, depth)
        .map(({ name }) => name)
        .sort();
    const history = await folderHistory(dir, { prefix, depth, top: 1000 });
    expect(history.points).toEqual(
      days.map((rows, at) => ({ time: new Date(times[at]), ...totalsOf(under(rows, prefix)) })),
    );
    expect(history.folders.map((folder) => folder.prefix).sort()).toEqual(names(days.flat()));
    for (const folder of history.folders)
      expect(folder.points).toMatchObject(days.map((rows) => totalsOf(inGroup(rows, folder.prefix))));
    const moves = history.folders.map(({ change }) => Math.abs(change.bytes));
    expect(moves).toEqual(moves.toSorted((a, b) => b - a));

    const bill = await monthlyBill(dir, { month: '2026-03', prefix, depth, classPrices: { GLACIER: 0 } });
    const gibMonths = (name: string, matches = (_: ReportRow) => true) =>
      days.reduce(
        (sum, rows, at) =>
          sum + bytesOf(inGroup(rows, name).filter(matches)) * (clamp(times[at + 1]) - clamp(times[at])),
        0,
      ) /
      GIB /
      (end - start);
    expect(bill.lines.map((line) => line.prefix).sort()).toEqual(names(days.slice(0, 3).flat()));
    for (const line of bill.lines) {
      expect(line.gibMonths).toBeCloseTo(gibMonths(line.prefix), 12);
      expect(line.cost).toBeCloseTo(
        0.023 * gibMonths(line.prefix, (row) => row.storageClass === 'STANDARD'),
        12,
      );
    }
    expect(bill.uncovered).toEqual([]);
    return bill;
  }

  const before = await check('', 1);
  rmSync(join(dir, '.folder-index'), { recursive: true });
  await pruneReports(dir, { keep: 1 });
  expect(await check('', 1)).toEqual(before);
  await check('a/', 2);
  expect((await listReports(dir)).map(({ manifest, objects }) => [manifest === null, objects])).toEqual(
    days.map((rows, at) => [at < 3, rows.length]).reverse(),
  );

  const page = await listFolders(dir, { earlier: new Date(TAKEN), sort: 'growth', limit: 1000 });
  const top = (rows: ReportRow[], name: string) =>
    totalsOf(rows.filter(({ key }) => groupOf(key, '', 1) === name));
  expect(page).toMatchObject({
    ...totalsOf(days[3]),
    earlier: totalsOf(days[1]),
    total: byPrefix([...days[1], ...days[3]], '').length,
  });
  for (const folder of page.folders)
    expect(folder).toMatchObject({ ...top(days[3], folder.prefix), earlier: top(days[1], folder.prefix) });
});

test('time that no report covers is stated and not billed', async () => {
  const dir = tempDir();
  const write = (day: number) =>
    writeReport([[{ key: 'acme/a', size: 30 * GIB }]], { dir, time: `2026-04-${day}T00:00Z` });
  const [, damaged] = [write(11), write(16), write(21)];
  rmSync(damaged.paths[0]);
  const day = (number: number) => new Date(Date.UTC(2026, 3) + (number - 1) * DAY);
  const expected = {
    lines: [{ prefix: 'acme/', gibMonths: 15, cost: 15 }],
    uncovered: [
      { from: day(1), until: day(11) },
      { from: day(16), until: day(21) },
    ],
    lastReport: day(21),
  };
  expect(await monthlyBill(dir, { month: '2026-04', price: 1 })).toMatchObject(expected);
  expect(await pruneReports(dir, { keep: 1 })).toMatchObject({ unindexed: [damaged.folder] });
  expect(await monthlyBill(dir, { month: '2026-04', price: 1 })).toMatchObject(expected);
  for (const month of ['2026-03', '2999-01'])
    expect(await monthlyBill(dir, { month })).toMatchObject({
      lines: [],
      uncovered: [{ from: new Date(month) }],
    });
  await expect(monthlyBill(dir, { month: '2026-13' })).rejects.toThrow('not a month');
});

test("a report's time is its manifest's, also before it has an index", async () => {
  const { dir } = writeReport([[{ key: 'acme/a', size: 30 * GIB }]], {
    time: '2026-04-21T00:00Z',
    edit: (manifest) => Object.assign(manifest, { creationTimestamp: `${Date.parse('2026-04-20')}` }),
  });
  const first = await monthlyBill(dir, { month: '2026-04' });
  expect(first.lines).toMatchObject([{ prefix: 'acme/', gibMonths: 11 }]);
  expect(await monthlyBill(dir, { month: '2026-04' })).toEqual(first);
});
