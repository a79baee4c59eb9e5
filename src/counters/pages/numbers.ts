// A packed list of whole numbers, none below zero: a byte for their width, three for how many there are, and then
// each in that many bytes, big-endian. If all are equal, the width has its top bit set and only one is written.
// The function `unpack` of migrations/004 reads the same in SQL.
import { type Count, type CountList, toCount } from './facts.js';

const HEADER_BYTES = 4;
const ALL_EQUAL = 0x80;

export function packNumbers(values: Uint32Array): Buffer {
  let [anyBits, differingBits] = [0, 0];
  for (let index = 0; index < values.length; index++) {
    anyBits |= values[index] as number;
    differingBits |= (values[index] as number) ^ (values[0] as number);
  }
  const width = widthOf(anyBits);
  const bytes = withHeader(width, values.length, values.length > 0 && differingBits === 0);
  for (let index = 0, at = HEADER_BYTES; at < bytes.length; index++) {
    const value = values[index] as number;
    if (width > 3) bytes[at++] = value >>> 24;
    if (width > 2) bytes[at++] = value >>> 16;
    if (width > 1) bytes[at++] = value >>> 8;
    bytes[at++] = value;
  }
  return bytes;
}

export function packCounts(counts: CountList): Buffer {
  const narrow = new Uint32Array(counts.length);
  let fit = 0;
  while (fit < counts.length && (counts[fit] as Count) < 2 ** 32) narrow[fit] = counts[fit++] as number;
  if (fit === counts.length) return packNumbers(narrow);
  const width = [...counts].reduce<number>(
    (most, count) => Math.max(most, Math.ceil(count.toString(16).length / 2)),
    0,
  );
  const bytes = withHeader(width, counts.length, false);
  for (const [index, count] of counts.entries())
    bytes.write(count.toString(16).padStart(2 * width, '0'), HEADER_BYTES + index * width, 'hex');
  return bytes;
}

/** The bytes that a number below 2^32 takes. */
export function widthOf(value: number): number {
  return 4 - (Math.clz32(value | 1) >> 3);
}

function withHeader(width: number, length: number, allEqual: boolean): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + (allEqual ? 1 : length) * width);
  bytes[0] = width + (allEqual ? ALL_EQUAL : 0);
  bytes.writeUIntBE(length, 1, 3);
  return bytes;
}

function readNumbers(bytes: Buffer, from: number, width: number, into: Uint32Array, count: number): void {
  for (let index = 0, at = from; index < count; index++) {
    let value = bytes[at++] as number;
    for (let byte = 1; byte < width; byte++) value = (value << 8) | (bytes[at++] as number);
    into[index] = value;
  }
}

/** Reads one thing after another from some bytes. */
export class ByteReader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** The next bytes, not copied. */
  view(length: number): DataView {
    this.#at += length;
    return new DataView(this.#bytes.buffer, this.#bytes.byteOffset + this.#at - length, length);
  }

  /** As PostgreSQL's `int8send` writes one below 2^32. */
  int8(): number {
    this.#at += 8;
    return this.#bytes.readUInt32BE(this.#at - 4);
  }

  numbers(): Uint32Array {
    const bytes = this.#bytes;
    const header = bytes[this.#at] as number;
    const width = header % ALL_EQUAL;
    const values = new Uint32Array(bytes.readUIntBE(this.#at + 1, 3));
    const written = header < ALL_EQUAL ? values.length : 1;
    readNumbers(bytes, this.#at + HEADER_BYTES, width, values, written);
    this.#at += HEADER_BYTES + written * width;
    return values.fill(values[0] as number, written);
  }

  counts(): CountList {
    const bytes = this.#bytes;
    const width = (bytes[this.#at] as number) % ALL_EQUAL;
    if (width <= 4) return new Float64Array(this.numbers());
    const length = bytes.readUIntBE(this.#at + 1, 3);
    this.#at += HEADER_BYTES;
    return Array.from({ length }, () => {
      this.#at += width;
      return toCount(BigInt(`0x${bytes.toString('hex', this.#at - width, this.#at)}`));
    });
  }
}
