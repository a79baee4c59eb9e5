// The hot loop of a CSV report. It rewrites bytes into bytes, four at a time where it can, and makes no string
// but for an ACL. That keeps formatting far cheaper than compression, and off the production database.
import type { Field, FieldName } from '../../report-format/fields.js';
import { isQuoted, timestampAt, viewOf } from '../rows/rows.js';

// A switch on these lets the compiler inline each writer, which a table of functions would not.
const KINDS = { key: 0, string: 1, eTag: 2, base64: 3, boolean: 4, int64: 5, timestamp: 6 } as const;
const SPECIAL_KINDS: Partial<Record<FieldName, number>> = {
  Key: KINDS.key,
  ETag: KINDS.eTag,
  ObjectAccessControlList: KINDS.base64,
};

const QUOTE = 0x22;
/** How each byte of a key is written: up to three characters from the low end, and their number at the top. */
const IN_KEY = Int32Array.from({ length: 256 }, (_, byte) => {
  const character = String.fromCharCode(byte);
  const text = /[\w/:.*-]/.test(character)
    ? character
    : `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
  return Buffer.from(text).readIntLE(0, text.length) | (text.length << 24);
});
const DIGIT_PAIRS = Uint16Array.from(
  { length: 100 },
  (_, n) => 0x3030 + (Math.floor(n / 10) << 8) + (n % 10),
);
const TRUE = paddedView('true');
const FALSE = paddedView('false');
const DAY_MS = 86_400_000;

/** Shared by all encoders, each of which copies its output before it returns. */
let scratch = Buffer.alloc(0);

/** Returns a function from whole rows, as EncodeFile takes them, to CSV lines. */
export function csvRowEncoder(bucket: string, fields: Field[]): (rows: Buffer) => Buffer {
  const lineStart = `"${bucket.replaceAll('"', '""')}`;
  const [startBytes, startLength] = [paddedView(lineStart), Buffer.byteLength(lineStart)];
  const kinds = Uint8Array.from(fields.slice(1), ({ name, type }) => SPECIAL_KINDS[name] ?? KINDS[type]);
  // No field more than triples, and a row takes at least six bytes.
  const mostGrowth = 4 + Math.ceil(startLength / 6);

  return (rows) => {
    if (scratch.length < rows.length * mostGrowth)
      scratch = Buffer.allocUnsafeSlow(rows.length * mostGrowth * 2);
    const input = viewOf(rows);
    const out = viewOf(scratch);
    let at = 0;
    for (let from = 0; from < rows.length; ) {
      const count = input.getUint16(from);
      from += 2;
      at = writeWords(startBytes, startLength, out, at);
      for (let column = 0; column < count; column++) {
        const length = input.getInt32(from);
        from += 4;
        if (column < kinds.length) {
          out.setUint32(at, 0x222c2200); // ","
          at += 3;
          if (length > 0) {
            switch (kinds[column]) {
              case KINDS.key:
                at = writeKey(input, from, from + length, out, at);
                break;
              case KINDS.string:
                at = writeString(input, from, from + length, out, at);
                break;
              case KINDS.eTag: {
                const margin = isQuoted(input, from, length) ? 1 : 0;
                at = writeString(input, from + margin, from + length - margin, out, at);
                break;
              }
              case KINDS.base64:
                // An ACL is long enough to repay a string.
                at += scratch.write(rows.toString('base64', from, from + length), at, 'latin1');
                break;
              case KINDS.boolean:
                at = input.getUint8(from) ? writeWords(TRUE, 4, out, at) : writeWords(FALSE, 5, out, at);
                break;
              case KINDS.int64:
                at = writeInt64(input, from, out, at);
                break;
              default:
                at = writeTimestamp(timestampAt(rows, from), out, at);
            }
          }
        }
        if (length > 0) from += length;
      }
      out.setUint16(at, 0x220a); // "\n
      at += 2;
    }
    return Buffer.from(scratch.subarray(0, at));
  };
}

function paddedView(text: string): DataView {
  return viewOf(Buffer.from(`${text}   `));
}

// Each writer returns where its value ends in `out`. It may write a little past that, for the next to overwrite.

function writeWords(padded: DataView, length: number, out: DataView, at: number): number {
  for (let index = 0; index < length; index += 4)
    out.setInt32(at + index, padded.getInt32(index, true), true);
  return at + length;
}

/** With no branch, since a key in another script would make any hard to predict. */
function writeKey(input: DataView, from: number, end: number, out: DataView, at: number): number {
  const spellings = IN_KEY;
  for (; from < end; from++) {
    const spelling = spellings[input.getUint8(from)] as number;
    out.setInt32(at, spelling, true);
    at += spelling >> 24;
  }
  return at;
}

function writeString(input: DataView, from: number, end: number, out: DataView, at: number): number {
  for (; from + 4 <= end; from += 4, at += 4) {
    const word = input.getInt32(from, true);
    // A quote becomes a zero byte, which alone borrows into its own top bit.
    const marked = word ^ 0x22222222;
    if (((marked - 0x01010101) & ~marked & 0x80808080) !== 0) break;
    out.setInt32(at, word, true);
  }
  for (; from < end; from++) {
    const byte = input.getUint8(from);
    out.setUint8(at++, byte);
    if (byte === QUOTE) out.setUint8(at++, QUOTE);
  }
  return at;
}

function writeInt64(input: DataView, from: number, out: DataView, at: number): number {
  let value = input.getInt32(from + 4);
  if (input.getInt32(from) !== 0 || value < 0) {
    // Sizes of 2 GiB and more are few enough to afford a string.
    for (const digit of input.getBigInt64(from).toString()) out.setUint8(at++, digit.charCodeAt(0));
    return at;
  }
  let end = at + 1;
  for (let rest = value; rest >= 10; rest = (rest / 10) | 0) end++;
  for (let index = end - 1; index >= at; index--, value = (value / 10) | 0)
    out.setUint8(index, 0x30 + (value % 10));
  return end;
}

/** `YYYY-MM-DDT` for recently seen days, 16 bytes a slot with the day's number last. It spans 44 years. */
const DATE_SLOTS = 2 ** 14;
const dateBytes = Buffer.alloc(DATE_SLOTS * 16, 0x7f);
const dates = viewOf(dateBytes);

function writeTimestamp(time: number, out: DataView, at: number): number {
  if (Number.isNaN(time)) return at;
  const day = Math.floor(time / DAY_MS) | 0;
  const slot = (day & (DATE_SLOTS - 1)) * 16;
  if (dates.getInt32(slot + 12, true) !== day) {
    dateBytes.write(new Date(time).toISOString(), slot, 11, 'latin1');
    dates.setInt32(slot + 12, day, true);
  }
  for (let index = 0; index < 12; index += 4)
    out.setInt32(at + index, dates.getInt32(slot + index, true), true);

  const pairs = DIGIT_PAIRS;
  const milliseconds = (time - day * DAY_MS) | 0;
  const seconds = (milliseconds / 1000) | 0;
  out.setInt32(at + 11, ((pairs[(seconds / 3600) | 0] as number) << 16) | 0x3a00); // HH:
  out.setInt32(at + 14, ((pairs[((seconds / 60) | 0) % 60] as number) << 16) | 0x3a00); // MM:
  out.setInt32(at + 17, ((pairs[seconds % 60] as number) << 16) | 0x2e00); // SS.
  const hundredths = pairs[((milliseconds / 10) | 0) % 100] as number;
  out.setInt32(at + 20, (hundredths << 16) | ((0x30 + (milliseconds % 10)) << 8) | 0x5a); // mmmZ
  return at + 24;
}
