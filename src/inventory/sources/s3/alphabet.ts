import { firstIndex } from '../../../base/first-index.js';

/** A half-open range of code points. */
type Family = [from: number, to: number];

const DIGITS: Family = [0x30, 0x3a];
const UPPER_CASE: Family = [0x41, 0x5b];
const LOWER_CASE: Family = [0x61, 0x7b];
const REMEMBERED = 256;
/** Against 1 for each other kind of character. */
const WEIGHTS = { letterForDigit: 0.07, anyOther: 0.02 };

/** The chance that a character is below `code`. */
export type Distribution = (code: number) => number;

/** The characters that tell a bucket's keys apart. */
export class Alphabet {
  private readonly latest: number[] = [];
  private sorted: number[] | undefined;

  learn(code: number): void {
    if (this.latest.push(code) > REMEMBERED) this.latest.shift();
    this.sorted = undefined;
  }

  /**
   * What other keys may have where one has `current`: its like, a small letter, or what has told keys apart so far.
   * The very next code point stands for every other character, since a listing from there would find it.
   */
  inPlaceOf(current: number): Distribution {
    this.sorted ??= this.latest.toSorted((a, b) => a - b);
    const { sorted } = this;
    const family = [DIGITS, UPPER_CASE].find((each) => includes(each, current)) ?? LOWER_CASE;
    const weightBelow = (code: number): number =>
      shareBelow(family, code) +
      shareBelow(LOWER_CASE, code) * (family === DIGITS ? WEIGHTS.letterForDigit : 1) +
      firstIndex(sorted.length, (i) => (sorted[i] as number) >= code) / (sorted.length + 1) +
      (code > current + 1 ? WEIGHTS.anyOther : 0);
    const total = weightBelow(Infinity);
    return (code) => weightBelow(code) / total;
  }
}

export function isDigit(code: number): boolean {
  return includes(DIGITS, code);
}

function includes([from, to]: Family, code: number): boolean {
  return from <= code && code < to;
}

function shareBelow([from, to]: Family, code: number): number {
  return Math.max(0, Math.min(code, to) - from) / (to - from);
}
