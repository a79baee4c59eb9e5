import { expect, onTestFinished, test } from 'vitest';
import { repeatFinder } from '../../../src/inventory/rows/repeats.js';

test.each([0, 599_999])(
  'among more rows than memory holds, a repeat of row %i is found',
  async (repeated) => {
    const finder = repeatFinder(1);
    onTestFinished(() => finder.close());
    // One column, whose four bytes are the row's number.
    const row = new DataView(Uint8Array.of(0, 1, 0, 0, 0, 4, 0, 0, 0, 0).buffer);
    const add = (number) => {
      row.setInt32(6, number);
      finder.add(row, 0, row.byteLength);
    };
    for (let number = 0; number < 600_000; number++) {
      add(number);
      if (number % 10_000 === 0) await finder.spill();
    }
    expect(await finder.suspectsRepeat()).toBe(false);
    add(repeated);
    expect(await finder.suspectsRepeat()).toBe(true);
  },
);
