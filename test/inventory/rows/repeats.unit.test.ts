import { expect, onTestFinished, test } from 'vitest';
import { repeatFinder } from '../../../src/inventory/rows/repeats.js';

/** Rows of one column, whose keys are the numbers from `first` on. */
function numberedRows(first, count) {
  const rows = Buffer.alloc(count * 10);
  for (let index = 0; index < count; index++) {
    rows.writeUInt16BE(1, index * 10);
    rows.writeInt32BE(4, index * 10 + 2);
    rows.writeInt32BE(first + index, index * 10 + 6);
  }
  return rows;
}

test.each([0, 1_199_999])('among more rows than memory holds, a repeat of row %i is found', async (row) => {
  const finder = repeatFinder(1);
  onTestFinished(() => finder.close());
  for (let first = 0; first < 1_200_000; first += 10_000) await finder.add(numberedRows(first, 10_000));
  expect(await finder.suspectsRepeat()).toBe(false);
  await finder.add(numberedRows(row, 1));
  expect(await finder.suspectsRepeat()).toBe(true);
});
