// A packed list of whole numbers, none below zero: a byte for their width, three for how many there are, and then
// each in that many bytes, big-endian. If all are equal, the width has its top bit set and only one is written.
// The function `unpack` of migrations/004 reads the same in SQL.
import { type Count, toCount } from './cells.js';

const HEADER_BYTES = 4;
const ALL_EQUAL = 0x80;
/** The widest that Buffer reads as a number. */
const NUMBER_BYTES = 6;

export function packNumbers(values: Count[]): Buffer {
  let [most, allEqual] = [0 as Count, values.length > 0];
  for (const value of values) {
    if (value > most) most = value;
    if (value !== values[0]) allEqual = false;
  }
  const width = widthOf(most);
  const written = allEqual ? 1 : values.length;
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + written * width);
  bytes[0] = width + (allEqual ? ALL_EQUAL : 0);
  bytes.writeUIntBE(values.length, 1, 3);
  for (let index = 0, at = HEADER_BYTES; index < written; index++, at += width) {
    const value = values[index] as number;
    if (width <= 4)
      for (let byte = 0; byte < width; byte++) bytes[at + byte] = value >>> (8 * (width - 1 - byte));
    else bytes.write(value.toString(16).padStart(2 * width, '0'), at, 'hex');
  }
  return bytes;
}

export function widthOf(value: Count): number {
  return Math.ceil(value.toString(16).length / 2);
}

/** Reads one thing after another from some bytes. */
export class ByteReader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** The next bytes, not copied. */
  bytes(length: number): Buffer {
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  /** As PostgreSQL's `int8send` writes it. */
  int8(): number {
    this.#at += 8;
    return this.#bytes.readUIntBE(this.#at - NUMBER_BYTES, NUMBER_BYTES);
  }

  numbers(): number[] {
    return this.counts() as number[];
  }

  counts(): Count[] {
    const bytes = this.#bytes;
    const header = bytes[this.#at] as number;
    const width = header % ALL_EQUAL;
    const values: Count[] = new Array(bytes.readUIntBE(this.#at + 1, 3));
    const written = header < ALL_EQUAL ? values.length : 1;
    let at = this.#at + HEADER_BYTES;
    for (let index = 0; index < written; index++, at += width) {
      if (width === 1) values[index] = bytes[at] as number;
      else if (width === 2) values[index] = ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
      else if (width <= NUMBER_BYTES) values[index] = bytes.readUIntBE(at, width);
      else values[index] = toCount(BigInt(`0x${bytes.toString('hex', at, at + width)}`));
    }
    this.#at = at;
    return values.fill(values[0] as Count, written);
  }
}
