import type { Field, FieldName } from '../../fields.js';
import { POSTGRES_EPOCH_MS } from '../../rows.js';
import type { Entry } from './page.js';

type Value = string | boolean | number | undefined;

/** A delete marker has no content, whatever some stores list for it. */
function ofContent(value: (entry: Entry) => Value): (entry: Entry) => Value {
  return (entry) => (entry.isDeleteMarker ? undefined : value(entry));
}

/** What a listing can tell. Each other field would cost a request an object. */
const VALUES = {
  VersionId: ({ versionId }) => (versionId === 'null' ? undefined : versionId),
  IsLatest: ({ isLatest }) => isLatest === 'true',
  IsDeleteMarker: ({ isDeleteMarker }) => isDeleteMarker,
  Size: ofContent(({ size }) => (size ? Number(size) : undefined)),
  LastModifiedDate: ({ lastModified }) => (Date.parse(lastModified ?? '') - POSTGRES_EPOCH_MS) * 1000,
  ETag: ofContent(({ eTag }) => eTag),
  StorageClass: ofContent(({ storageClass }) => storageClass),
  IsMultipartUploaded: ofContent(({ eTag }) => (eTag ? /-\d+$/.test(eTag) : undefined)),
  ChecksumAlgorithm: ({ checksumAlgorithm }) => checksumAlgorithm,
  ObjectOwner: ({ owner }) => owner,
} satisfies Partial<Record<FieldName, (entry: Entry) => Value>>;

export const LISTED_FIELDS = Object.keys(VALUES) as (keyof typeof VALUES)[];

/** Rows in the format of rows.ts. `fields` are Key and then some of LISTED_FIELDS. */
export function encodeRows(entries: Entry[], fields: Field[]): Buffer {
  const columns = fields.map(({ name }) =>
    name === 'Key' ? (entry: Entry) => entry.key : VALUES[name as keyof typeof VALUES],
  );
  let bytes = Buffer.allocUnsafe(entries.length * 192);
  let at = 0;
  const reserve = (length: number): void => {
    if (at + length > bytes.length) bytes = Buffer.concat([bytes], 2 * (at + length));
  };
  for (const entry of entries) {
    reserve(2);
    at = bytes.writeInt16BE(columns.length, at);
    for (const column of columns) {
      const value = column(entry);
      reserve(typeof value === 'string' ? 4 + 3 * value.length : 12);
      at = writeValue(bytes, at, value);
    }
  }
  return bytes.subarray(0, at);
}

function writeValue(bytes: Buffer, at: number, value: Value): number {
  if (value === undefined || value === '' || Number.isNaN(value)) return bytes.writeInt32BE(-1, at);
  let length = 8;
  if (typeof value === 'string') length = bytes.write(value, at + 4);
  else if (typeof value === 'boolean') {
    length = 1;
    bytes[at + 4] = Number(value);
  } else {
    bytes.writeInt32BE(Math.floor(value / 2 ** 32), at + 4);
    bytes.writeUInt32BE(value >>> 0, at + 8);
  }
  return bytes.writeInt32BE(length, at) + length;
}
