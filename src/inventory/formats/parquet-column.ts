// Parquet's PLAIN encoding is nearly what a row already holds: a length and the bytes, or eight bytes, only
// little-endian. So values go straight from rows into pages, without
// the detour through Arrow buffers that a general writer needs.

import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import type { Field, FieldName } from '../../report-format/fields.js';
import { isQuoted, timestampAt, viewOf } from '../rows/rows.js';
import { Dictionary } from './parquet-dictionary.js';

/** One column's values in one row group. */
export interface ColumnContent {
  /** The values in the PLAIN encoding; with a dictionary, each distinct one once. */
  plain: Uint8Array;
  dictionary?: { size: number; indexes: Uint32Array };
  nullRows: number[];
}

export interface Column {
  /** Takes the next field of every row. */
  gather(batch: Batch): void;
  /** Hands over what was gathered, which stays valid until the next `gather`. */
  take(): ColumnContent;
}

interface Batch {
  bytes: Buffer;
  view: DataView;
  /** For each row, where its next field is. */
  cursors: number[];
  /** The number of its first row in the row group. */
  firstRow: number;
}

/** Strings that differ from row to row. All others have few values, and get a dictionary. */
const VARIED: FieldName[] = ['Key', 'VersionId', 'ETag'];

export function isRequired(field: Field): boolean {
  return field.name === 'Bucket' || field.name === 'Key';
}

/** Deals a batch's values to their columns, and returns how many rows it had. */
export function gatherRows(columns: Column[], bytes: Buffer, firstRow: number): number {
  const view = viewOf(bytes);
  const cursors: number[] = [];
  for (let at = 0; at < bytes.length; ) {
    let fields = view.getInt16(at);
    at += 2;
    cursors.push(at);
    while (fields-- > 0) at += 4 + Math.max(0, view.getInt32(at));
  }
  for (const column of columns) column.gather({ bytes, view, cursors, firstRow });
  return cursors.length;
}

/** A column with the same string in every row. */
export function constantColumn(value: string, rows: number): ColumnContent {
  const dictionary = new Dictionary('latin1');
  const bytes = Buffer.from(value);
  dictionary.indexOf(bytes, 0, bytes.length);
  return { plain: dictionary.plain(), dictionary: { size: 1, indexes: new Uint32Array(rows) }, nullRows: [] };
}

export function createColumn(field: Field): Column {
  const kind = field.type === 'string' && !VARIED.includes(field.name) ? 'dictionary' : field.type;
  const required = isRequired(field);
  const isETag = field.name === 'ETag';
  const dictionary = new Dictionary(field.name === 'ObjectAccessControlList' ? 'base64' : 'latin1');
  /** The PLAIN values, or a dictionary index or a boolean for each. */
  const values = new ByteWriter();
  let nullRows: number[] = [];

  // The hot loop. A column at a time keeps its branches predictable and its state in registers.
  function gather({ bytes, view, cursors, firstRow }: Batch): void {
    // No value grows on the way, so one check makes room for all.
    values.ensure(bytes.length);
    const out = values.view;
    let end = values.index;
    for (let row = 0; row < cursors.length; row++) {
      let at = (cursors[row] as number) + 4;
      let length = Math.max(0, view.getInt32(at - 4));
      cursors[row] = at + length;
      if (isETag && isQuoted(view, at, length)) {
        at += 1;
        length -= 2;
      }
      // An empty value counts as missing, as it does in CSV.
      if (length === 0 && !required) {
        nullRows.push(firstRow + row);
      } else if (kind === 'string') {
        end = putString(out, end, view, at, length);
      } else if (kind === 'dictionary') {
        out.setUint32(end, dictionary.indexOf(bytes, at, length), true);
        end += 4;
      } else if (kind === 'int64') {
        end = putInt64(out, end, view.getInt32(at), view.getInt32(at + 4));
      } else if (kind === 'boolean') {
        out.setUint8(end++, view.getUint8(at));
      } else {
        const time = timestampAt(bytes, at);
        if (Number.isNaN(time)) nullRows.push(firstRow + row);
        else end = putInt64(out, end, Math.floor(time / 2 ** 32), time | 0);
      }
    }
    values.index = end;
  }

  function take(): ColumnContent {
    const bytes = values.getBytes();
    const content: ColumnContent = { plain: kind === 'boolean' ? packBits(bytes) : bytes, nullRows };
    if (dictionary.size > 0) {
      content.plain = dictionary.plain();
      content.dictionary = {
        size: dictionary.size,
        indexes: new Uint32Array(bytes.buffer, 0, bytes.length / 4),
      };
    }
    values.index = 0;
    dictionary.clear();
    nullRows = [];
    return content;
  }

  return { gather, take };
}

function putInt64(out: DataView, end: number, high: number, low: number): number {
  out.setInt32(end, low, true);
  out.setInt32(end + 4, high, true);
  return end + 8;
}

/** Copies four bytes at a time: for strings this short, that beats a call to native code. */
function putString(out: DataView, end: number, from: DataView, at: number, length: number): number {
  out.setInt32(end, length, true);
  const start = end + 4;
  let done = 0;
  for (; done + 4 <= length; done += 4) out.setInt32(start + done, from.getInt32(at + done, true), true);
  for (; done < length; done++) out.setUint8(start + done, from.getUint8(at + done));
  return start + length;
}

function packBits(booleans: Uint8Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(booleans.length / 8));
  for (let index = 0; index < booleans.length; index++) {
    if (booleans[index]) (bits[index >> 3] as number) |= 1 << (index & 7);
  }
  return bits;
}
