import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';

interface Entry {
  value: Buffer;
  index: number;
}

/** Numbers the distinct values of a column, looking them up as bytes so that no string is made for a row. */
export class Dictionary {
  /** By FNV-1a hash. After a clash, a value takes the next free number. */
  private readonly entries = new Map<number, Entry>();
  private readonly page = new ByteWriter();
  private last: Entry | undefined;

  constructor(private readonly asBase64: boolean) {}

  get size(): number {
    return this.entries.size;
  }

  /** The values in order, in the PLAIN encoding. */
  plain(): Uint8Array {
    return this.page.getBytes();
  }

  indexOf(bytes: Buffer, at: number, length: number): number {
    if (!this.last || !matches(this.last.value, bytes, at, length)) this.last = this.find(bytes, at, length);
    return this.last.index;
  }

  private find(bytes: Buffer, at: number, length: number): Entry {
    let hash = 0x811c9dc5 | 0;
    for (let byte = at; byte < at + length; byte++)
      hash = Math.imul(hash ^ (bytes[byte] as number), 0x1000193);
    // Thirty bits, which V8 keeps in a Map without boxing.
    for (let slot = hash >> 2; ; slot++) {
      const entry = this.entries.get(slot);
      if (!entry) return this.add(slot, Buffer.from(bytes.subarray(at, at + length)));
      if (matches(entry.value, bytes, at, length)) return entry;
    }
  }

  private add(slot: number, value: Buffer): Entry {
    const entry = { value, index: this.entries.size };
    this.entries.set(slot, entry);
    const written = this.asBase64 ? Buffer.from(value.toString('base64')) : value;
    this.page.appendUint32(written.length);
    this.page.appendBytes(written);
    return entry;
  }
}

function matches(value: Buffer, bytes: Buffer, at: number, length: number): boolean {
  if (value.length !== length) return false;
  for (let byte = 0; byte < length; byte++) if (value[byte] !== bytes[at + byte]) return false;
  return true;
}
