import { mergeRanges, widthOf } from '../../job/regions.js';

/** Half-open ranges of code points, sorted and disjoint. */
type Characters = [from: number, to: number][];

/**
 * The characters that keys are believed to use, at each position. It lets a key be read as a number with a
 * digit a position, so that the distance between two keys says roughly how many others could lie between.
 */
export type Alphabet = Characters[];

const DIGITS: Characters = [[0x30, 0x3a]];
const FAMILIES: Characters = [
  [0x30, 0x3a], // 0-9
  [0x41, 0x47], // A-F
  [0x41, 0x5b], // A-Z
  [0x61, 0x67], // a-f
  [0x61, 0x7b], // a-z
  [0x4e00, 0xa000], // Chinese characters
  [0xac00, 0xd7a4], // Korean syllables
];
/** Unicode keeps a script's letters together. Surrogates fill whole blocks, so no block has a few of them. */
const BLOCK = 64;

export function codePointsOf(key: string): number[] {
  return Array.from(key, (character) => character.codePointAt(0) as number);
}

/**
 * A position that has shown one character is taken to be fixed, as in a common prefix, unless that is a
 * digit. One that varies is taken to hold the like of its characters too.
 */
export function learnKey(alphabet: Alphabet, key: string): void {
  codePointsOf(key).forEach((code, position) => {
    const known = alphabet[position];
    if (!known) alphabet[position] = includes(DIGITS, code) ? DIGITS : [[code, code + 1]];
    else if (!includes(known, code)) {
      const first = known[0]?.[0] ?? code;
      alphabet[position] = mergeRanges([...known, familyOf(first), familyOf(code)]);
    }
  });
}

function familyOf(code: number): Characters[number] {
  const family = FAMILIES.find((each) => includes([each], code));
  if (family) return family;
  return code < 0xc0 ? [code, code + 1] : [code - (code % BLOCK), code - (code % BLOCK) + BLOCK];
}

function includes(characters: Characters, code: number): boolean {
  return characters.some(([from, to]) => from <= code && code < to);
}

/** A key's first `alphabet.length` positions as a number. Null stands for the end of all keys. */
export function keyToNumber(alphabet: Alphabet, codes: number[] | null): bigint {
  return alphabet.reduce(
    (number, characters, position) =>
      number * BigInt(widthOf(characters)) + BigInt(rankOf(characters, codes?.[position] ?? 0)),
    codes ? 0n : 1n,
  );
}

export function numberToKey(alphabet: Alphabet, number: bigint): number[] {
  const codes: number[] = [];
  let rest = number;
  for (const characters of alphabet.toReversed()) {
    const base = BigInt(widthOf(characters));
    codes.push(characterAt(characters, Number(rest % base)));
    rest /= base;
  }
  return codes.reverse();
}

function rankOf(characters: Characters, code: number): number {
  return characters.reduce((rank, [from, to]) => rank + Math.max(0, Math.min(code, to) - from), 0);
}

function characterAt(characters: Characters, rank: number): number {
  let rest = rank;
  for (const [from, to] of characters) {
    if (rest < to - from) return from + rest;
    rest -= to - from;
  }
  throw new RangeError(`No character has rank ${rank}.`);
}
