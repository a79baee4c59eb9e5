// Writes reports as other programs do, with none of our own code.

import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { tempDir } from './command.js';

export interface ReportRow {
  key: string;
  size?: number | null;
  time?: string;
  eTag?: string | null;
  storageClass?: string;
  version?: string;
  latest?: boolean;
  marker?: boolean;
}

export interface ReportOptions {
  shape?: keyof typeof SHAPES;
  /** The configuration's folder. */
  dir?: string;
  time?: string;
  bucket?: string;
  versions?: boolean;
  /** Adds our own details file, with this prefix. */
  prefix?: string;
  /** Further members of that file. */
  details?: object;
  /** Changes the manifest before its checksum is taken. */
  edit?(manifest: Record<string, unknown> & { files: { key: string }[] }): void;
}

type Value = string | number | boolean | Date | null;

const COLUMNS = [
  ['Bucket', 'BUCKET_NAME', 'bucket', 'STRING'],
  ['Key', 'KEY', 'key', 'STRING'],
  ['VersionId', 'VERSION_ID', 'version_id', 'STRING'],
  ['IsLatest', 'IS_LATEST', 'is_latest', 'BOOLEAN'],
  ['IsDeleteMarker', 'DELETE_MARKER', 'is_delete_marker', 'BOOLEAN'],
  ['Size', 'SIZE', 'size', 'INT64'],
  ['LastModifiedDate', 'LAST_MODIFIED_DATE', 'last_modified_date', 'TIMESTAMP'],
  ['ETag', 'ETAG', 'e_tag', 'STRING'],
  ['StorageClass', 'STORAGE_CLASS', 'storage_class', 'STRING'],
] as const;
type Columns = (typeof COLUMNS)[number][];

const awsCsv = (space: string) => ({
  format: 'CSV',
  extension: '.csv.gz',
  schema: (columns: Columns) => columns.map(([name]) => name).join(', '),
  encode(rows: Value[][]): Buffer {
    const encodeKey = (key: Value) =>
      encodeURIComponent(`${key}`).replaceAll('%2F', '/').replaceAll('%20', space);
    const field = (value: Value, index: number) =>
      `"${index === 1 ? encodeKey(value) : value instanceof Date ? value.toISOString() : (value ?? '')}"`;
    return gzipSync(rows.map((row) => `${row.map(field).join(',')}\n`).join(''));
  },
});

const SHAPES = {
  aws: awsCsv('%20'),
  'aws with +': awsCsv('+'),
  yandex: {
    format: 'CSV',
    extension: '.csv',
    schema: (columns: Columns) => columns.map(([, name]) => name).join(', '),
    encode(rows: Value[][]): Buffer {
      const field = (value: Value): string => {
        if (typeof value === 'boolean') return value ? 't' : 'f';
        if (value instanceof Date) return value.toISOString().replace('T', ' ').replace('Z', '45+00');
        const text = `${value ?? ''}`;
        return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
      };
      return Buffer.from(rows.map((row) => `${row.map(field).join(',')}\n`).join(''));
    },
  },
  parquet: {
    format: 'Parquet',
    extension: '.parquet',
    schema: (columns: Columns) =>
      `message s3.inventory {${columns.map(([, , name]) => `  optional binary ${name} (UTF8);`).join('')}}`,
    encode(rows: Value[][], columns: Columns): Buffer {
      const columnData = columns.map(([, , name, type], index) => ({
        name,
        type,
        data: rows.map((row) => (typeof row[index] === 'number' ? BigInt(row[index]) : row[index])),
      }));
      return Buffer.from(parquetWriteBuffer({ columnData }));
    },
  },
};

export const REPORT_SHAPES = Object.keys(SHAPES) as (keyof typeof SHAPES)[];

export function md5(bytes: Buffer | string): string {
  return createHash('md5').update(bytes).digest('hex');
}

/** Writes a report with one data file for each list of rows. */
export function writeReport(files: ReportRow[][], options: ReportOptions = {}) {
  const { shape = 'aws', dir = tempDir(), time = '2026-03-01T01:00Z', bucket = 'photos', versions } = options;
  const { format, extension, schema, encode } = SHAPES[shape];
  const pick = <T>(all: readonly T[]) => all.filter((_, index) => versions || index < 2 || index > 4);
  const folder = join(dir, shape === 'yandex' ? time : time.replace(':', '-'));
  const hive = join(dir, 'hive', `dt=${time.slice(0, -1).replace(/[T:]/g, '-')}`);
  for (const path of [folder, hive, join(dir, 'data')]) mkdirSync(path, { recursive: true });

  const data = files.map((rows) => {
    const bytes = encode(
      rows.map((row) => pick([bucket, ...valuesOf(row)])),
      pick(COLUMNS),
    );
    const key = `data/${randomUUID()}${extension}`;
    writeFileSync(join(dir, key), bytes);
    const entry = { key: `inventory/${bucket}/daily/${key}`, size: bytes.length, MD5checksum: md5(bytes) };
    return { path: join(dir, key), entry };
  });
  const manifest = {
    sourceBucket: bucket,
    destinationBucket: shape === 'yandex' ? 'reports' : 'arn:aws:s3:::reports',
    version: '2016-11-30',
    creationTimestamp: `${Date.parse(time)}`,
    fileFormat: format,
    fileSchema: schema(pick(COLUMNS)),
    files: data.map(({ entry }) => entry),
  };
  options.edit?.(manifest);
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));
  writeFileSync(join(folder, 'manifest.checksum'), `${md5(JSON.stringify(manifest))}\n`);
  writeFileSync(join(hive, 'symlink.txt'), manifest.files.map(({ key }) => `s3://reports/${key}`).join('\n'));
  if (options.prefix !== undefined || options.details) {
    const scope = {
      source: 'store',
      bucket,
      prefix: options.prefix ?? '',
      versions: versions ? 'all' : 'current',
    };
    const details = {
      version: 1,
      scope,
      objects: files.flat().length,
      rows: files.map((rows) => rows.length),
      ...options.details,
    };
    writeFileSync(join(folder, 'stocktake.json'), JSON.stringify(details));
  }
  const paths = data.map(({ path }) => path);
  return { dir, folder, manifest: join(folder, 'manifest.json'), paths, entries: manifest.files };
}

function valuesOf(row: ReportRow): Value[] {
  const { key, version = null, latest = true, marker = false, time = '2026-01-01T00:00:00.123Z' } = row;
  const { size = marker ? null : 100, eTag = marker ? null : md5(key), storageClass = 'STANDARD' } = row;
  return [key, version, latest, marker, size, new Date(time), eTag, storageClass];
}
