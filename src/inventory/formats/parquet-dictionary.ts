import { hash } from 'node:crypto';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';

/** Up to this many bytes, a loop is quicker than a call to Buffer's compare. */
const LONGEST_LOOP = 64;
/** V8 hashes a longer string by its length alone, so a Map would compare it with all its like. */
const LONGEST_KEY = 16_383;

/** Numbers the distinct values of a column. Most rows repeat the one before, and for those it makes no string. */
export class Dictionary {
  /** By the value's bytes in the page, each as one character, or by their digest. */
  private readonly indexes = new Map<string, number>();
  private readonly page = new ByteWriter();
  private last: { bytes: Buffer; at: number; length: number; index: number } | undefined;

  constructor(private readonly encoding: 'latin1' | 'base64') {}

  get size(): number {
    return this.indexes.size;
  }

  /** The values in order, in the PLAIN encoding. They stay valid until another is added. */
  plain(): Uint8Array {
    return this.page.getBytes();
  }

  clear(): void {
    this.indexes.clear();
    this.page.index = 0;
    this.last = undefined;
  }

  indexOf(bytes: Buffer, at: number, length: number): number {
    const { last } = this;
    if (last?.length === length && areEqual(last.bytes, last.at, bytes, at, length)) return last.index;
    const value = bytes.toString(this.encoding, at, at + length);
    const key =
      value.length > LONGEST_KEY ? hash('sha256', bytes.subarray(at, at + length), 'base64') : value;
    const index = this.indexes.get(key) ?? this.add(key, value);
    this.last = { bytes, at, length, index };
    return index;
  }

  private add(key: string, value: string): number {
    const { page, indexes } = this;
    page.appendUint32(value.length);
    page.ensure(value.length);
    page.index += Buffer.from(page.buffer).write(value, page.index, 'latin1');
    indexes.set(key, indexes.size);
    return indexes.size - 1;
  }
}

function areEqual(a: Buffer, inA: number, b: Buffer, inB: number, length: number): boolean {
  if (length > LONGEST_LOOP) return a.compare(b, inB, inB + length, inA, inA + length) === 0;
  for (let byte = 0; byte < length; byte++) if (a[inA + byte] !== b[inB + byte]) return false;
  return true;
}
