// Listings are requested with URL-encoded keys, since a control character would break the XML. Stores differ:
// most encode and say so, some ignore the request, some encode without saying so, and some encode the keys
// but not the marker of the next page.

import { compareKeys } from './entries.js';

const [PERCENT, PLUS, SPACE] = [0x25, 0x2b, 0x20];
/** The value of each byte as a hexadecimal digit; so low for other bytes that any sum with it is negative. */
const HEX = Int16Array.from({ length: 256 }, (_, byte) => {
  const digit = Number.parseInt(String.fromCharCode(byte), 16);
  return Number.isNaN(digit) ? -256 : digit;
});
/** No encoder leaves a space, a character outside ASCII, or a percent sign that begins no escape. */
const NEVER_ENCODED = /[^!-~]|%(?![\da-f]{2})/i;
/** More than one, because a key may be deleted before it is looked up. */
const KEYS_TO_LOOK_UP = 3;

/** False if decoding would change nothing. */
export function mayBeEncoded(bytes: Buffer): boolean {
  return bytes.includes(PERCENT) || bytes.includes(PLUS);
}

/** Decodes in place, `+` as a space, and returns the new end. What is left over is blanked. */
export function decodeUrl(bytes: Buffer, start: number, end: number): number {
  let to = start;
  for (let from = start; from < end; from++) {
    let byte = bytes[from] as number;
    if (byte === PLUS) byte = SPACE;
    else if (byte === PERCENT && from + 2 < end) {
      const value =
        16 * (HEX[bytes[from + 1] as number] as number) + (HEX[bytes[from + 2] as number] as number);
      if (value >= 0) {
        byte = value;
        from += 2;
      }
    }
    bytes[to++] = byte;
  }
  for (let at = to; at < end; at++) bytes[at] = SPACE;
  return to;
}

export function decodeText(text: string): string {
  const bytes = Buffer.from(text);
  return bytes.toString('utf8', 0, decodeUrl(bytes, 0, bytes.length));
}

/**
 * Finds out whether a store that does not say so has encoded these names, by asking for one of them in both
 * readings: only its true name is a prefix of it. Undefined if the names read the same either way.
 */
export async function areEncoded(
  names: string[],
  namesUnder: (prefix: string) => Promise<string[]>,
): Promise<boolean | undefined> {
  if (names.some((name) => NEVER_ENCODED.test(name))) return false;
  const doubtful = names.filter((name) => /[%+]/.test(name));
  if (doubtful.length === 0) return undefined;
  for (const name of doubtful.slice(0, KEYS_TO_LOOK_UP)) {
    const fitsOnlyAsListed = (other: string) => other.startsWith(name) && !decodeText(other).startsWith(name);
    if ((await namesUnder(name)).some(fitsOnlyAsListed)) return false;
    if ((await namesUnder(decodeText(name))).some((other) => other.startsWith(name))) return true;
  }
  throw new Error(`The store listed ${doubtful[0]} but cannot find it, so its spelling is in doubt`);
}

/**
 * Of a marker's two readings, the nearer one that is not before `last`. If that is the wrong one, the next
 * page begins early, at a place after which nothing has been listed yet.
 */
export function nearestReading(marker: string, last: string): string {
  const decoded = decodeText(marker);
  const readings = NEVER_ENCODED.test(marker) ? [marker] : [marker, decoded].sort(compareKeys);
  return readings.find((reading) => compareKeys(reading, last) >= 0) ?? decoded;
}
