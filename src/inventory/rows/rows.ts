// Every source hands rows to every format as the tuples of PostgreSQL's binary COPY, so that the busiest
// source needs no conversion. A row is a 16-bit count of fields, then for each field a 32-bit length (-1
// for a missing value) and that many bytes, all big-endian:
//
//   string     UTF-8 (for the ACL, its JSON; the format turns that into base64)
//   boolean    one byte, 0 or 1
//   int64      eight bytes
//   timestamp  eight bytes: microseconds since 2000-01-01 UTC; the extremes stand for ±infinity
//
// The null version has no id. An ETag may stand in quotes, which cost far less to drop here than in SQL.

export const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);
const QUOTE = 0x22;

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Quicker in a hot loop than Buffer's own method, which checks its arguments on every call. */
export function int32At(bytes: Uint8Array, at: number): number {
  return (
    ((bytes[at] as number) << 24) |
    ((bytes[at + 1] as number) << 16) |
    ((bytes[at + 2] as number) << 8) |
    (bytes[at + 3] as number)
  );
}

export function isQuoted(view: DataView, at: number, length: number): boolean {
  return length > 1 && view.getUint8(at) === QUOTE && view.getUint8(at + length - 1) === QUOTE;
}

/** Epoch milliseconds, rounded down, or NaN outside the years 0 to 9999, which a report cannot spell. */
export function timestampAt(bytes: Uint8Array, at: number): number {
  // Long division in two steps keeps every intermediate value exact without a BigInt.
  const high = int32At(bytes, at);
  const quotient = Math.floor(high / 1000);
  const rest = (high - quotient * 1000) * 2 ** 32 + (int32At(bytes, at + 4) >>> 0);
  const time = quotient * 2 ** 32 + Math.floor(rest / 1000) + POSTGRES_EPOCH_MS;
  return time >= -62167219200000 && time < 253402300800000 ? time : Number.NaN;
}
