import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import {
  cutIntoCells,
  isUnchanged,
  possibleBoundaries,
  rowsOf,
} from '../../../src/inventory/incremental/cells.js';
import { sortByCell } from '../../../src/inventory/incremental/sort-by-cell.js';
import { ALL_TIME } from '../../../src/inventory/job/source.js';
import { wholeRows } from '../../../src/inventory/rows/batches.js';

const DAY = 86_400;
const START = Date.UTC(2027, 0, 1) / 1000;
afterEach(() => vi.restoreAllMocks());

/** Stands in for the database: `days` has each day's time, and the rows and hash of its objects. */
function spansOf(days, boundaries) {
  const spans = new Map();
  let at = 0;
  for (const { time, rows, hash } of days) {
    while (boundaries[at] <= time) at++;
    const [from = ALL_TIME.from, to = ALL_TIME.to] = [boundaries[at - 1], boundaries[at]];
    const span = spans.get(at) ?? { rows: 0, hash: 0 };
    spans.set(at, { from, to, rows: span.rows + rows, hash: String(Number(span.hash) + hash) });
  }
  return [...spans.values()];
}

test.each([
  ['grows by 1% a day', 0.01, () => {}, 0.04],
  ['grows by 0.01% a day', 0.0001, () => {}, 0.01],
  ['loses its oldest objects as new ones come', 0.001, (days) => days.shift(), 0.05],
  ['has an old object changed every day', 0.001, (days, day) => days[(day * 617) % 1000].hash++, 0.05],
])('over a year, a group that %s keeps few cells, and writes few rows', (_, growth, change, mostWritten) => {
  const days = Array.from({ length: 1000 }, (_, day) => ({
    time: START + (day - 1000) * DAY,
    rows: 1000,
    hash: 1,
  }));
  const clock = vi.spyOn(Date, 'now');
  let [cells, written] = [[], 0];
  for (let day = 0; day <= 365; day++) {
    clock.mockReturnValue((START + day * DAY) * 1000);
    const spans = spansOf(days, possibleBoundaries(cells));
    const unchanged = cells.filter((cell) => isUnchanged(cell, spans));
    cells = cutIntoCells(spans, unchanged);
    expect(cells.length).toBeLessThanOrEqual(64);
    expect(rowsOf(cells)).toBe(rowsOf(days));
    if (day > 0) written += rowsOf(cells.filter((cell) => !unchanged.includes(cell))) / rowsOf(cells);
    days.push({ time: START + (day + 0.5) * DAY, rows: Math.round(rowsOf(days) * growth), hash: day });
    change(days, day);
  }
  expect(written / 365).toBeLessThan(mostWritten);
});

/** Its time is the first microsecond of its cell's day, or the last. */
function rowOf({ key, number }) {
  const row = Buffer.alloc(18 + key.length);
  row.writeInt16BE(2);
  row.writeInt32BE(key.length, 2);
  row.write(key, 6);
  row.writeInt32BE(8, row.length - 12);
  const seconds = START + (number + (key.length % 2)) * DAY - Date.UTC(2000, 0, 1) / 1000;
  row.writeBigInt64BE(BigInt(seconds * 1e6 - (key.length % 2)), row.length - 8);
  return row;
}

/** The bytes that each cell is given, if the rows come in these batches. */
async function sort(batches, cells) {
  async function* input() {
    for (const rows of batches) yield wholeRows(Buffer.concat(rows.map(rowOf)), -1);
  }
  const sorted = [];
  const days = cells.map((cell, number) => ({ ...cell, from: START + number * DAY }));
  for await (const { batches } of sortByCell(input(), days, {
    batchBytes: 50,
    sizeColumn: -1,
    timeColumn: 1,
  })) {
    let bytes = '';
    for await (const batch of batches) bytes += batch.bytes.toString('hex');
    sorted.push(bytes);
  }
  return sorted;
}

test('each cell that is not reused gets its own rows, in whatever order they come', async () => {
  const row = fc.record({ key: fc.string({ maxLength: 80, size: 'max' }), number: fc.nat(3) });
  const property = fc.asyncProperty(
    fc.array(fc.array(row, { minLength: 1 })),
    fc.nat(4),
    async (batches, reused) => {
      const rows = [0, 1, 2, 3].map((cell) => batches.flat().filter(({ number }) => number === cell));
      const cells = rows.map(({ length }, number) => ({ rows: length, reused: number === reused }));
      expect(await sort(batches, cells)).toEqual(
        rows
          .filter((_, number) => number !== reused)
          .map((some) => Buffer.concat(some.map(rowOf)).toString('hex')),
      );
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 50 });
});

test.each([1, 3])('two rows of a cell that was counted at %i are an error', async (rows) => {
  const batch = [{ key: 'k', number: 0 }];
  await expect(sort([batch, batch], [{ rows, reused: false }])).rejects.toThrow('must be repeatable');
});
