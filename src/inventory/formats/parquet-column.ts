// Parquet's PLAIN encoding is nearly what a row already holds: a length and the bytes, or eight bytes, only
// little-endian. So values go straight from rows into pages, with no object or string for each, and without
// the detour through Arrow buffers that a general writer needs.

import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import type { Field, FieldName } from '../fields.js';
import { timestampAt } from '../rows.js';

/** One column's values in one row group. */
export interface ColumnContent {
  /** The values in the PLAIN encoding; with a dictionary, each distinct one once. */
  plain: Uint8Array;
  dictionary?: { size: number; indexes: Uint32Array };
  nullRows: number[];
}

/** Strings that differ from row to row. All others have few values, and get a dictionary. */
const VARIED: FieldName[] = ['Key', 'VersionId', 'ETag'];

export function isRequired(field: Field): boolean {
  return field.name === 'Bucket' || field.name === 'Key';
}

/** Deals a batch's values to their columns. `row` rows are there already; returns how many are now. */
export function gatherRows(columns: Column[], batch: Buffer, row: number): number {
  const view = new DataView(batch.buffer, batch.byteOffset, batch.length);
  for (let at = 0; at < batch.length; row++) {
    const count = view.getInt16(at);
    at += 2;
    for (let index = 0; index < count; index++) {
      const length = Math.max(0, view.getInt32(at));
      at += 4;
      if (index < columns.length) (columns[index] as Column).add(row, batch, view, at, length);
      at += length;
    }
  }
  return row;
}

/** A column with the same string in every row. */
export function constantColumn(value: string, rows: number): ColumnContent {
  const plain = new ByteWriter();
  appendString(plain, Buffer.from(value));
  return { plain: plain.getBytes(), dictionary: { size: 1, indexes: new Uint32Array(rows) }, nullRows: [] };
}

/** Gathers one column. It is one class for all types so that V8 can inline `add` into the loop over rows. */
export class Column {
  private readonly kind: Field['type'] | 'dictionary';
  private readonly required: boolean;
  private readonly base64: boolean;
  private readonly plain = new ByteWriter();
  /** A dictionary index, or a boolean, for each value. */
  private readonly codes = new ByteWriter();
  private readonly entries = new Map<number, { value: Buffer; index: number }>();
  private nullRows: number[] = [];

  constructor(field: Field) {
    this.kind = field.type === 'string' && !VARIED.includes(field.name) ? 'dictionary' : field.type;
    this.required = isRequired(field);
    this.base64 = field.name === 'ObjectAccessControlList';
  }

  /** An empty value counts as missing, as it does in CSV. */
  add(row: number, batch: Buffer, view: DataView, at: number, length: number): void {
    if (length === 0 && !this.required) {
      this.nullRows.push(row);
    } else if (this.kind === 'string') {
      copyString(this.plain, view, at, length);
    } else if (this.kind === 'dictionary') {
      this.codes.appendUint32(this.indexOf(batch, at, length));
    } else if (this.kind === 'int64') {
      appendInt64(this.plain, view.getInt32(at), view.getInt32(at + 4));
    } else if (this.kind === 'boolean') {
      this.codes.appendUint8(view.getUint8(at));
    } else {
      const time = timestampAt(batch, at);
      if (Number.isNaN(time)) this.nullRows.push(row);
      else appendInt64(this.plain, Math.floor(time / 2 ** 32), time | 0);
    }
  }

  /** Hands over what was gathered, which stays valid until the next `add`. */
  take(): ColumnContent {
    const codes = this.codes.getBytes();
    const content: ColumnContent = {
      plain: this.kind === 'boolean' ? packBits(codes) : this.plain.getBytes(),
      nullRows: this.nullRows,
    };
    if (this.entries.size > 0) {
      const indexes = new Uint32Array(codes.buffer, 0, codes.length / 4);
      content.dictionary = { size: this.entries.size, indexes };
    }
    for (const writer of [this.plain, this.codes]) writer.index = writer.offset = 0;
    this.entries.clear();
    this.nullRows = [];
    return content;
  }

  /** Finds a value in the dictionary by its FNV-1a hash, trying the next slot on a clash, or enters it. */
  private indexOf(batch: Buffer, at: number, length: number): number {
    let hash = 0x811c9dc5 | 0;
    for (let byte = at; byte < at + length; byte++)
      hash = Math.imul(hash ^ (batch[byte] as number), 0x1000193);
    for (let slot = hash >> 2; ; slot++) {
      const entry = this.entries.get(slot);
      if (!entry) return this.enter(slot, Buffer.from(batch.subarray(at, at + length)));
      if (entry.value.length === length && matchesAt(entry.value, batch, at)) return entry.index;
    }
  }

  private enter(slot: number, value: Buffer): number {
    const index = this.entries.size;
    this.entries.set(slot, { value, index });
    appendString(this.plain, this.base64 ? Buffer.from(value.toString('base64')) : value);
    return index;
  }
}

function matchesAt(value: Buffer, batch: Buffer, at: number): boolean {
  for (let byte = 0; byte < value.length; byte++) if (value[byte] !== batch[at + byte]) return false;
  return true;
}

function appendString(writer: ByteWriter, value: Buffer): void {
  writer.appendUint32(value.length);
  writer.appendBytes(value);
}

function appendInt64(writer: ByteWriter, high: number, low: number): void {
  writer.ensure(8);
  writer.view.setInt32(writer.index, low, true);
  writer.view.setInt32(writer.index + 4, high, true);
  writer.offset = writer.index += 8;
}

/** Copies four bytes at a time: for strings this short, that beats a call to native code. */
function copyString(writer: ByteWriter, from: DataView, at: number, length: number): void {
  writer.ensure(4 + length);
  const { view, index } = writer;
  view.setInt32(index, length, true);
  const start = index + 4;
  let done = 0;
  for (; done + 4 <= length; done += 4) view.setInt32(start + done, from.getInt32(at + done, true), true);
  for (; done < length; done++) view.setUint8(start + done, from.getUint8(at + done));
  writer.offset = writer.index = start + length;
}

function packBits(booleans: Uint8Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(booleans.length / 8));
  for (let index = 0; index < booleans.length; index++) {
    if (booleans[index]) (bits[index >> 3] as number) |= 1 << (index & 7);
  }
  return bits;
}
