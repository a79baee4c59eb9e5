// The hot loop of a CSV report. It rewrites bytes into bytes and makes no object or string for a row, which
// keeps formatting far cheaper than compression, and off the production database.
import type { Field } from '../fields.js';
import { int32At, timestampAt } from '../rows.js';

/** Writes the value at `from` in `input` to `out` at `at`, and returns where it ends there. */
type WriteValue = (input: Buffer, from: number, length: number, out: Buffer, at: number) => number;

const [QUOTE, COMMA, NEWLINE, PERCENT, ZERO, EQUALS] = [0x22, 0x2c, 0x0a, 0x25, 0x30, 0x3d];
const HEX = Buffer.from('0123456789ABCDEF');
const BASE64 = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');
const STAYS_IN_KEY = Uint8Array.from(
  { length: 128 },
  (_, byte) => +/[\w/:.*-]/.test(String.fromCharCode(byte)),
);
const DAY_MS = 86_400_000;

/** Shared by all encoders, each of which copies its output before it returns. */
let scratch = Buffer.alloc(0);

/** Returns a function from whole rows, as Format.encode takes them, to CSV lines. */
export function csvRowEncoder(bucket: string, fields: Field[]): (rows: Buffer) => Buffer {
  const lineStart = Buffer.from(`"${bucket.replaceAll('"', '""')}"`);
  const writers = fields.slice(1).map(writerFor);
  // No field more than triples, and a row takes at least six bytes.
  const mostGrowth = 3 + Math.ceil(lineStart.length / 6);

  return (input) => {
    if (scratch.length < input.length * mostGrowth)
      scratch = Buffer.allocUnsafe(input.length * mostGrowth * 2);
    const out = scratch;
    let at = 0;
    for (let from = 0; from < input.length; ) {
      const count = input[from + 1] as number;
      from += 2;
      at = writeBytes(lineStart, out, at);
      for (let column = 0; column < count; column++) {
        const length = int32At(input, from);
        from += 4;
        if (column < writers.length) {
          out[at++] = COMMA;
          out[at++] = QUOTE;
          if (length > 0) at = (writers[column] as WriteValue)(input, from, length, out, at);
          out[at++] = QUOTE;
        }
        if (length > 0) from += length;
      }
      out[at++] = NEWLINE;
    }
    return Buffer.from(out.subarray(0, at));
  };
}

function writerFor({ name, type }: Field): WriteValue {
  if (name === 'Key') return writeKey;
  if (name === 'ObjectAccessControlList') return writeBase64;
  return { string: writeString, boolean: writeBoolean, int64: writeInt64, timestamp: writeTimestamp }[type];
}

function writeBytes(bytes: Buffer, out: Buffer, at: number): number {
  for (let index = 0; index < bytes.length; index++) out[at++] = bytes[index] as number;
  return at;
}

const writeKey: WriteValue = (input, from, length, out, at) => {
  for (const end = from + length; from < end; from++) {
    const byte = input[from] as number;
    if (byte < 128 && STAYS_IN_KEY[byte] === 1) {
      out[at++] = byte;
    } else {
      out[at++] = PERCENT;
      out[at++] = HEX[byte >> 4] as number;
      out[at++] = HEX[byte & 15] as number;
    }
  }
  return at;
};

const writeString: WriteValue = (input, from, length, out, at) => {
  for (const end = from + length; from < end; from++) {
    const byte = input[from] as number;
    out[at++] = byte;
    if (byte === QUOTE) out[at++] = QUOTE;
  }
  return at;
};

const writeBase64: WriteValue = (input, from, length, out, at) => {
  for (const end = from + length; from < end; from += 3) {
    const left = end - from;
    const bits =
      ((input[from] as number) << 16) |
      (left > 1 ? (input[from + 1] as number) << 8 : 0) |
      (left > 2 ? (input[from + 2] as number) : 0);
    out[at++] = BASE64[bits >> 18] as number;
    out[at++] = BASE64[(bits >> 12) & 63] as number;
    out[at++] = left > 1 ? (BASE64[(bits >> 6) & 63] as number) : EQUALS;
    out[at++] = left > 2 ? (BASE64[bits & 63] as number) : EQUALS;
  }
  return at;
};

const writeBoolean: WriteValue = (input, from, _length, out, at) =>
  writeBytes(input[from] ? TRUE : FALSE, out, at);

const writeInt64: WriteValue = (input, from, _length, out, at) => {
  const value = int32At(input, from) * 2 ** 32 + (int32At(input, from + 4) >>> 0);
  if (value < 0 || value >= 1e15) return at + out.write(input.readBigInt64BE(from).toString(), at, 'latin1');
  let width = 1;
  for (let power = 10; power <= value; power *= 10) width++;
  if (width <= 9) return writeDigits(value, width, out, at);
  const billions = Math.floor(value / 1e9);
  return writeDigits(value - billions * 1e9, 9, out, writeDigits(billions, width - 9, out, at));
};

/** Takes values below 2^31, so that the divisions stay in integer arithmetic. */
function writeDigits(value: number, width: number, out: Buffer, at: number): number {
  let rest = value | 0;
  for (let index = at + width - 1; index >= at; index--) {
    const tens = (rest / 10) | 0;
    out[index] = ZERO + rest - tens * 10;
    rest = tens;
  }
  return at + width;
}

/** `YYYY-MM-DDT` by day number. A bucket's objects span few days, so the calendar is seldom consulted. */
const dates = new Map<number, Buffer>();

function dateOf(day: number): Buffer {
  let date = dates.get(day);
  if (!date) {
    if (dates.size > 50_000) dates.clear();
    date = Buffer.from(new Date(day * DAY_MS).toISOString().slice(0, 11));
    dates.set(day, date);
  }
  return date;
}

const writeTimestamp: WriteValue = (input, from, _length, out, at) => {
  const time = timestampAt(input, from);
  if (Number.isNaN(time)) return at;
  const day = Math.floor(time / DAY_MS) | 0;
  const milliseconds = (time - day * DAY_MS) | 0;
  const seconds = (milliseconds / 1000) | 0;
  at = writeBytes(dateOf(day), out, at);
  out[writeDigits((seconds / 3600) | 0, 2, out, at)] = 0x3a; // :
  out[writeDigits(((seconds / 60) | 0) % 60, 2, out, at + 3)] = 0x3a; // :
  out[writeDigits(seconds % 60, 2, out, at + 6)] = 0x2e; // .
  out[writeDigits(milliseconds % 1000, 3, out, at + 9)] = 0x5a; // Z
  return at + 13;
};
