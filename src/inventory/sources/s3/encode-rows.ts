import { PermanentError } from '../../../base/errors.js';
import { parseTimestamp } from '../../../base/timestamps.js';
import type { Field, FieldName } from '../../../report-format/fields.js';
import { ENTRY_WIDTH, type Entries, IS_DELETE_MARKER, SLOTS } from '../../../storage/listing/entries.js';
import { POSTGRES_EPOCH_MS, viewOf } from '../../rows/rows.js';

/** Writes a field from the listed text between `start` and `end`, and returns the place after it, or UNREADABLE. */
type Writer = (text: DataView, start: number, end: number, rows: DataView, at: number) => number;

interface Column {
  slot: number;
  /** Absent for the one column that is not listed as text. */
  write?: Writer;
  /** A delete marker has no content, whatever some stores list for it. */
  ofContent?: boolean;
}

/** What a listing can tell. Each other field would cost a request an object. */
const COLUMNS = {
  Key: { slot: SLOTS.Key, write: writeText },
  VersionId: { slot: SLOTS.VersionId, write: writeVersionId },
  IsLatest: { slot: SLOTS.IsLatest, write: writeIsTrue },
  IsDeleteMarker: { slot: IS_DELETE_MARKER },
  Size: { slot: SLOTS.Size, write: writeInteger, ofContent: true },
  LastModifiedDate: { slot: SLOTS.LastModified, write: writeTime },
  ETag: { slot: SLOTS.ETag, write: writeText, ofContent: true },
  StorageClass: { slot: SLOTS.StorageClass, write: writeText, ofContent: true },
  IsMultipartUploaded: { slot: SLOTS.ETag, write: writeHasPartCount, ofContent: true },
  ChecksumAlgorithm: { slot: SLOTS.ChecksumAlgorithm, write: writeText },
  ObjectOwner: { slot: SLOTS.ID, write: writeText },
} satisfies Partial<Record<FieldName, Column>>;

export const LISTED_FIELDS = Object.keys(COLUMNS).slice(1) as FieldName[];

const MISSING = -1;
const UNREADABLE = -1;
/** By month. 29 February is left to the general parser. */
const LAST_DAYS = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
/** Up to this many bytes, a loop is quicker than a native copy. */
const LONGEST_LOOP = 128;
const LONGEST_NUMBER_FIELD = 12;
const NULL_WORD = Buffer.from('null').readInt32BE();
const [ZERO, HYPHEN, LETTER_T, LETTER_Z, QUOTE] = [0x30, 0x2d, 0x74, 0x5a, 0x22];

/** Rows in the format of rows.ts. `fields` are Key and then some of LISTED_FIELDS. */
export function encodeRows(entries: Entries, fields: Field[]): Buffer {
  const { spans, length } = entries;
  const text = viewOf(entries.bytes);
  const columns: Column[] = fields.map(({ name }) => ({
    ofContent: false,
    ...COLUMNS[name as keyof typeof COLUMNS],
  }));
  const bytes = Buffer.allocUnsafe(textLength(spans) + length * (2 + columns.length * LONGEST_NUMBER_FIELD));
  const rows = viewOf(bytes);
  let at = 0;
  for (let entry = 0; entry < spans.length; entry += ENTRY_WIDTH) {
    const isDeleteMarker = spans[entry + IS_DELETE_MARKER] === 1;
    rows.setUint16(at, columns.length);
    at += 2;
    for (const { slot, write, ofContent } of columns) {
      const start = spans[entry + slot] as number;
      const end = spans[entry + slot + 1] as number;
      if (!write) at = writeBoolean(isDeleteMarker, rows, at);
      else if (start === end || (ofContent && isDeleteMarker)) at = writeInt32(MISSING, rows, at);
      else at = write(text, start, end, rows, at);
      if (at === UNREADABLE) throw unreadableError(entries, entry / ENTRY_WIDTH, slot);
    }
  }
  return bytes.subarray(0, at);
}

function unreadableError(entries: Entries, index: number, slot: number): PermanentError {
  const value = `${slot === SLOTS.Size ? 'size' : 'time'} ${JSON.stringify(entries.text(index, slot))}`;
  return new PermanentError(
    `The store listed ${entries.at(index)?.key} with the ${value}, which cannot be read. ` +
      'Write that object again, or leave the field out of the report.',
  );
}

function textLength(spans: Int32Array): number {
  let length = 0;
  for (let entry = 0; entry < spans.length; entry += ENTRY_WIDTH) {
    for (let at = entry; at < entry + IS_DELETE_MARKER; at += 2) {
      length += (spans[at + 1] as number) - (spans[at] as number);
    }
  }
  return length;
}

function writeText(text: DataView, start: number, end: number, rows: DataView, at: number): number {
  let to = writeInt32(end - start, rows, at);
  if (end - start > LONGEST_LOOP) {
    bytesOf(rows, to, to + end - start).set(bytesOf(text, start, end));
    return to + end - start;
  }
  let from = start;
  for (; from + 4 <= end; from += 4, to += 4) rows.setInt32(to, text.getInt32(from, true), true);
  for (; from < end; from++) rows.setUint8(to++, text.getUint8(from));
  return to;
}

function bytesOf(view: DataView, start: number, end: number): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset + start, end - start);
}

function writeVersionId(text: DataView, start: number, end: number, rows: DataView, at: number): number {
  const isNull = end - start === 4 && text.getInt32(start) === NULL_WORD;
  return isNull ? writeInt32(MISSING, rows, at) : writeText(text, start, end, rows, at);
}

function writeIsTrue(text: DataView, start: number, _end: number, rows: DataView, at: number): number {
  return writeBoolean(text.getUint8(start) === LETTER_T, rows, at);
}

/** The ETag of a multipart upload ends in a hyphen and the number of parts, of which there are at most 10,000. */
function writeHasPartCount(text: DataView, start: number, end: number, rows: DataView, at: number): number {
  const last = text.getUint8(end - 1) === QUOTE ? end - 1 : end;
  let count = last;
  while (count > start && text.getUint8(count - 1) !== HYPHEN) count--;
  return writeBoolean(count > start && last - count <= 5 && numberAt(text, count, last) > 0, rows, at);
}

function writeInteger(text: DataView, start: number, end: number, rows: DataView, at: number): number {
  return writeInt64(numberAt(text, start, end), rows, at);
}

/** A time without a zone is in UTC, as all of S3's times are. */
function writeTime(text: DataView, start: number, end: number, rows: DataView, at: number): number {
  const time =
    usualTimeAt(text, start, end) ||
    parseTimestamp(
      Buffer.from(bytesOf(text, start, end))
        .toString()
        .trim(),
      'UTC',
    );
  return time === undefined ? UNREADABLE : writeInt64((time - POSTGRES_EPOCH_MS) * 1000, rows, at);
}

/** 2024-05-07T21:12:55Z and 2024-05-07T21:12:55.000Z need no string. NaN for anything else. */
function usualTimeAt(text: DataView, start: number, end: number): number {
  if ((end - start !== 20 && end - start !== 24) || text.getUint8(end - 1) !== LETTER_Z) return Number.NaN;
  const year = numberAt(text, start, start + 4);
  const month = numberAt(text, start + 5, start + 7);
  const day = numberAt(text, start + 8, start + 10);
  const hour = numberAt(text, start + 11, start + 13);
  const minute = numberAt(text, start + 14, start + 16);
  const second = numberAt(text, start + 17, start + 19);
  // Date.UTC would carry an excess into the next unit, and take the year 1 for 1901.
  const exists =
    year >= 100 && day >= 1 && day <= (LAST_DAYS[month] ?? 0) && hour < 24 && minute < 60 && second < 60;
  if (!exists) return Number.NaN;
  return Date.UTC(year, month - 1, day, hour, minute, second, numberAt(text, start + 20, end - 1));
}

/** NaN unless all are digits. */
function numberAt(text: DataView, start: number, end: number): number {
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = text.getUint8(at) - ZERO;
    if (digit < 0 || digit > 9) return Number.NaN;
    number = number * 10 + digit;
  }
  return number;
}

function writeBoolean(value: boolean, rows: DataView, at: number): number {
  rows.setUint8(at + 4, Number(value));
  return writeInt32(1, rows, at) + 1;
}

function writeInt64(value: number, rows: DataView, at: number): number {
  if (Number.isNaN(value)) return UNREADABLE;
  writeInt32(8, rows, at);
  writeInt32(Math.floor(value / 2 ** 32), rows, at + 4);
  return writeInt32(value | 0, rows, at + 8);
}

function writeInt32(value: number, rows: DataView, at: number): number {
  rows.setInt32(at, value);
  return at + 4;
}
