import { compareKeys } from '../../../storage/listing/entries.js';
import { type Alphabet, codePointsOf, keyToNumber, numberToKey } from './alphabet.js';

/** What is known of the keys that a range has yet to list. */
export interface Outlook {
  /** The first and last keys of its latest page. Their distance is the only measure of density. */
  first: string;
  last: string;
  /** No key is expected after this. */
  ceiling: string | null;
  /** Recent guesses that found no keys, less those that did. */
  misses: number;
}

/** A range of fewer pages would be done before help arrived. */
const MIN_PAGES = 4n;
/** However many guesses have missed, a jump is this long if there is room, so that a split pays for itself. */
const MIN_JUMP_PAGES = 128n;
/** Each miss leaves this share of the digits in a jump's length. */
const SHRINK = 0.85;
const MAX_KEY_BYTES = 1024;
/** From a control character or a non-character on. A store may refuse those, or fail to echo them in XML. */
const UNSAFE = /[\p{Cc}\p{Noncharacter_Code_Point}].*/su;

/**
 * Guesses a string that has many of the range's keys on each side, or gives undefined if few seem to be left.
 *
 * The first guess is the middle. But keys come in clusters, and one can fill 10^-30 of its range, which
 * halving would take a hundred guesses to find. So misses shorten the jump by orders of magnitude.
 */
export function splitPoint(alphabet: Alphabet, outlook: Outlook): string | undefined {
  const { ceiling, misses } = outlook;
  const first = codePointsOf(outlook.first);
  const last = codePointsOf(outlook.last);
  // Positions well past the one at which a page's keys differ make no difference.
  const positions = alphabet.slice(0, commonLength(first, last) + 3);
  const here = keyToNumber(positions, last);
  const page = max(1n, here - keyToNumber(positions, first));
  const room = keyToNumber(positions, ceiling === null ? null : codePointsOf(ceiling)) - here;
  if (room < MIN_PAGES * page) return undefined;

  const bits = Math.floor((room / page).toString(2).length * SHRINK ** misses);
  const jump = page * max(MIN_JUMP_PAGES, 1n << BigInt(bits));
  const codes = numberToKey(positions, here + (jump < room / 2n ? jump : room / 2n));
  const point = String.fromCodePoint(...codes).replace(UNSAFE, '');
  const inside =
    compareKeys(outlook.last, point) < 0 && (ceiling === null || compareKeys(point, ceiling) < 0);
  return inside && Buffer.byteLength(point) <= MAX_KEY_BYTES ? point : undefined;
}

function commonLength(a: number[], b: number[]): number {
  const differing = a.findIndex((code, position) => code !== b[position]);
  return differing < 0 ? a.length : differing;
}

function max(a: bigint, b: bigint): bigint {
  return a > b ? a : b;
}
