// Reports in AWS's form, for the benchmarks that read them.
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { loadEncoder } from '../src/inventory/formats/encoder.js';
import { fieldsNamed } from '../src/report-format/fields.js';
import { FORMATS, type FormatName } from '../src/report-format/formats.js';
import type { Bench } from './support/index.js';

const FILES = 12;
export const TAKEN = '2026-03-01T00:00Z';
const FIELDS = fieldsNamed(['Bucket', 'Key', 'Size', 'LastModifiedDate', 'ETag', 'StorageClass']);

/** How DuckDB is made to write each format as AWS does. */
const WRITING = {
  csv: {
    space: '%20',
    spellTime: (ms: string) => `strftime(make_timestamp_ms(${ms}), '%Y-%m-%dT%H:%M:%S.%gZ')`,
    options: 'FORMAT csv, HEADER false, FORCE_QUOTE *, COMPRESSION gzip',
  },
  parquet: {
    space: ' ',
    spellTime: (ms: string) => `make_timestamptz(1000 * (${ms}))`,
    options: 'FORMAT parquet',
  },
};

export interface Day {
  dir: string;
  /** The rows, as someone would name them in DuckDB. */
  table: string;
}

/** One scan for all four breakdowns, with the grand total first. */
export function summarySql({ table }: Day): string {
  const ago = (days: number): string => new Date(Date.parse(TAKEN) - days * 86_400_000).toISOString();
  const ages = [7, 30, 90, 365, 1095].map((days) => `WHEN last_modified_date > '${ago(days)}' THEN ${days}`);
  const sizes = [0, 17, 20, 24, 27, 30].map((bits) => `WHEN size < ${2 ** bits} THEN ${bits}`);
  return `SELECT count(*), sum(size), left(key, instr(key, '/')) AS prefix, storage_class,
      CASE ${ages.join(' ')} END AS age, CASE ${sizes.join(' ')} END AS band
    FROM ${table} GROUP BY GROUPING SETS ((), (prefix), (storage_class), (age), (band)) ORDER BY 1 DESC`;
}

/** The key of the object numbered `n`. */
export function keySql(space: string, folder = "'area-' || n % 23 || '/' || n % 997"): string {
  return `${folder} || '/' || if(n % 100 = 3, 'my${space}', '') || left(md5('k' || n), 20) || '.jpg'`;
}

/**
 * On day 1, one object in a hundred is new, one is gone and one has changed. One key in a hundred is encoded.
 * `folder` is SQL for the folder of object `n`.
 */
export async function writeDay(
  bench: Pick<Bench, 'tempDir'>,
  format: FormatName,
  objects: number,
  day: number,
  folder?: string,
): Promise<Day> {
  const dir = bench.tempDir();
  const { manifestName: name, extension } = FORMATS[format];
  const { schema } = await loadEncoder(format);
  const { space, spellTime, options } = WRITING[format];
  mkdirSync(join(dir, 'data'));
  const instance = await DuckDBInstance.create();
  const writeFile = async (file: number): Promise<unknown> =>
    (await instance.connect()).run(`COPY (
      SELECT 'photos' AS bucket,
        ${keySql(space, folder)} AS key,
        (hash(n) % (2::UBIGINT << (n % 31)::UBIGINT))::BIGINT AS size,
        ${spellTime(`${Date.parse(TAKEN)} - (hash(n, 1) % 150e9::BIGINT)::BIGINT`)} AS last_modified_date,
        md5(n || if(n % 100 = 2, '-${day}', '')) AS e_tag,
        if(n % 7 = 0, 'GLACIER', 'STANDARD') AS storage_class
      FROM range(${file}, ${objects}, ${FILES}) t(n) WHERE n % 100 <> ${day}
    ) TO '${join(dir, 'data', `${file}${extension}`)}' (${options})`);
  await Promise.all(Array.from({ length: FILES }, (_, file) => writeFile(file)));
  instance.closeSync();
  writeManifest(dir, name, schema(FIELDS));

  const files = `'${join(dir, 'data', `*${extension}`)}'`;
  const types = FIELDS.map(({ column, type }) => `${column}: '${type}'`);
  return {
    dir,
    table: format === 'csv' ? `read_csv(${files}, auto_detect = false, columns = {${types}})` : files,
  };
}

export function writeManifest(dir: string, fileFormat: string, fileSchema: string): void {
  const md5 = (bytes: Buffer | string): string => createHash('md5').update(bytes).digest('hex');
  const files = readdirSync(join(dir, 'data')).map((name) => {
    const bytes = readFileSync(join(dir, 'data', name));
    return { key: `data/${name}`, size: bytes.length, MD5checksum: md5(bytes) };
  });
  const buckets = { sourceBucket: 'photos', destinationBucket: 'arn:aws:s3:::reports' };
  const creationTimestamp = `${Date.parse(TAKEN)}`;
  const manifest = JSON.stringify({
    ...buckets,
    version: '2016-11-30',
    creationTimestamp,
    fileFormat,
    fileSchema,
    files,
  });
  const folder = join(dir, TAKEN.replace(':', '-'));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'manifest.json'), manifest);
  writeFileSync(join(folder, 'manifest.checksum'), md5(manifest));
}
