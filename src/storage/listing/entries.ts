/** Where each value of an entry is noted: its start at this offset in the entry's spans, its end at the next. */
export const SLOTS = {
  Key: 0,
  VersionId: 2,
  IsLatest: 4,
  Size: 6,
  LastModified: 8,
  ETag: 10,
  StorageClass: 12,
  ChecksumAlgorithm: 14,
  ID: 16,
} as const;
/** After the spans comes 1 for a delete marker. */
export const IS_DELETE_MARKER = 18;
export const ENTRY_WIDTH = 19;

export interface EntryId {
  key: string;
  versionId: string;
}

const HIGH_CODE_UNIT = /[\ud800-\uffff]/;

/** S3's order, by UTF-8 bytes. JavaScript's own differs only where a surrogate meets U+E000 or above. */
export function compareKeys(a: string, b: string): number {
  if (HIGH_CODE_UNIT.test(a) && HIGH_CODE_UNIT.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (a < b) return -1;
  return a === b ? 0 : 1;
}

/**
 * Objects, versions or delete markers, as spans of the bytes in which they arrived. Making no string or
 * object for each is what lets one core keep up with many requests.
 */
export class Entries {
  constructor(
    readonly bytes: Buffer,
    readonly spans: Int32Array,
  ) {}

  get length(): number {
    return this.spans.length / ENTRY_WIDTH;
  }

  /** Counts from the end if the index is negative. */
  at(index: number): EntryId | undefined {
    const place = index < 0 ? this.length + index : index;
    if (place < 0 || place >= this.length) return undefined;
    return { key: this.text(place, SLOTS.Key), versionId: this.text(place, SLOTS.VersionId) };
  }

  keys(): string[] {
    return Array.from({ length: this.length }, (_, index) => this.text(index, SLOTS.Key));
  }

  slice(from: number, to = this.length): Entries {
    return new Entries(this.bytes, this.spans.subarray(from * ENTRY_WIDTH, to * ENTRY_WIDTH));
  }

  /** The entries at these indexes, in that order. */
  pick(indexes: number[]): Entries {
    const spans = new Int32Array(indexes.length * ENTRY_WIDTH);
    for (const [at, index] of indexes.entries())
      spans.set(this.slice(index, index + 1).spans, at * ENTRY_WIDTH);
    return new Entries(this.bytes, spans);
  }

  under(prefix: string): Entries {
    return this.pick(this.keys().flatMap((key, index) => (key.startsWith(prefix) ? index : [])));
  }

  isDeleteMarker(index: number): boolean {
    return this.spans[index * ENTRY_WIDTH + IS_DELETE_MARKER] === 1;
  }

  /** The first entry with this key, and this version if one is given, or -1. */
  indexOf(key: string, versionId?: string): number {
    const wanted = Buffer.from(key);
    return this.findIndex(
      (i) =>
        // Neighbours share their beginnings, so the last byte rules most of them out soonest.
        this.bytes[this.keyEnd(i) - 1] === wanted[wanted.length - 1] &&
        this.compareKeyTo(i, wanted, 0, wanted.length) === 0 &&
        (versionId === undefined || this.text(i, SLOTS.VersionId) === versionId),
    );
  }

  /** The first entry whose key is `key` or sorts after it, or -1. */
  indexFrom(key: string): number {
    const wanted = Buffer.from(key);
    return this.findIndex((i) => this.compareKeyTo(i, wanted, 0, wanted.length) >= 0);
  }

  /** Compares the keys of two entries. */
  compare(a: number, b: number): number {
    return this.compareKeyTo(a, this.bytes, this.keyStart(b), this.keyEnd(b));
  }

  findIndex(matches: (index: number) => boolean): number {
    for (let index = 0, { length } = this; index < length; index++) if (matches(index)) return index;
    return -1;
  }

  private compareKeyTo(index: number, other: Buffer, start: number, end: number): number {
    return this.bytes.compare(other, start, end, this.keyStart(index), this.keyEnd(index));
  }

  private keyStart(index: number): number {
    return this.spans[index * ENTRY_WIDTH + SLOTS.Key] as number;
  }

  private keyEnd(index: number): number {
    return this.spans[index * ENTRY_WIDTH + SLOTS.Key + 1] as number;
  }

  /** The value in one of an entry's SLOTS. */
  text(index: number, slot: number): string {
    const at = index * ENTRY_WIDTH + slot;
    return this.bytes.toString('utf8', this.spans[at], this.spans[at + 1]);
  }
}
