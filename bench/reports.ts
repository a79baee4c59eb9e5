// `report summary` and `report diff` against the same questions typed into DuckDB, on two days of one bucket.

import assert from 'node:assert';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import prettyBytes from 'pretty-bytes';
import { loadEncoder } from '../src/inventory/formats/encoder.js';
import { fieldsNamed } from '../src/report-format/fields.js';
import { FORMATS, type FormatName } from '../src/report-format/formats.js';
import { gatherDataFiles } from '../src/reports/data-files.js';
import { openReport } from '../src/reports/report.js';
import { duckdbCommand } from './support/duckdb.js';
import { type Bench, printResults, type Result, STOCKTAKE, time, timeCommand } from './support/index.js';

const OBJECTS = 10_000_000;
const FILES = 12;
const ROUNDS = 2;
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

interface Day {
  dir: string;
  /** The rows, as someone would name them in DuckDB. */
  table: string;
}

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(OBJECTS * bench.scale);
  const results: Result[] = [];
  for (const format of ['csv', 'parquet'] as const) {
    const [old, next] = [
      await writeDay(bench, format, objects, 0),
      await writeDay(bench, format, objects, 1),
    ];
    results.push(
      await compare(bench, `summary, ${format}`, 'summary', [next], summarySql(next), ['objects', 'bytes']),
      await compare(bench, `diff, ${format}`, 'diff', [old, next], diffSql(old, next), [
        'added',
        'removed',
        'changed',
      ]),
    );
  }
  printResults(results);
}

/** One scan for all four breakdowns, with the grand total first. */
function summarySql({ table }: Day): string {
  const ago = (days: number): string => new Date(Date.parse(TAKEN) - days * 86_400_000).toISOString();
  const ages = [7, 30, 90, 365, 1095].map((days) => `WHEN last_modified_date > '${ago(days)}' THEN ${days}`);
  const sizes = [0, 17, 20, 24, 27, 30].map((bits) => `WHEN size < ${2 ** bits} THEN ${bits}`);
  return `SELECT count(*), sum(size), left(key, instr(key, '/')) AS prefix, storage_class,
      CASE ${ages.join(' ')} END AS age, CASE ${sizes.join(' ')} END AS band
    FROM ${table} GROUP BY GROUPING SETS ((), (prefix), (storage_class), (age), (band)) ORDER BY 1 DESC`;
}

function diffSql(old: Day, next: Day): string {
  return `SELECT count(*) FILTER (o.key IS NULL), count(*) FILTER (n.key IS NULL),
      count(*) FILTER (o.size <> n.size OR o.e_tag <> n.e_tag)
    FROM ${old.table} o FULL JOIN ${next.table} n ON o.key = n.key`;
}

/** Takes the better of two rounds, and checks that both give the same answer. */
async function compare(
  bench: Bench,
  name: string,
  command: string,
  days: Day[],
  sql: string,
  answers: string[],
): Promise<Result> {
  const best = { ours: Infinity, checksums: Infinity, theirs: Infinity };
  let peakBytes = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const ours = await timeCommand([
      ...STOCKTAKE,
      'report',
      command,
      ...days.map(({ dir }) => dir),
      '--json',
    ]);
    const theirs = await timeCommand(duckdbCommand(sql));
    const checksums = await time(async () => {
      for (const { dir } of days) await gatherDataFiles(await openReport({ url: dir }), bench.tempDir(), {});
    });
    assert.deepEqual(
      answers.map((answer) => JSON.parse(ours.stdout)[answer]),
      JSON.parse(theirs.stdout)[0].slice(0, answers.length).map(Number),
    );
    best.ours = Math.min(best.ours, ours.seconds);
    best.theirs = Math.min(best.theirs, theirs.seconds);
    best.checksums = Math.min(best.checksums, checksums.seconds);
    peakBytes = Math.max(peakBytes, ours.peakBytes);
  }
  const ratio = (best.ours - best.checksums) / best.theirs;
  const [ours, checksums, theirs] = Object.values(best).map((seconds) => `${seconds.toFixed(1)} s`);
  return {
    measure: `${name}, against DuckDB`,
    result: `${ratio.toFixed(2)}x the time (${ours} less ${checksums} of checksums, against ${theirs}; ${prettyBytes(peakBytes)})`,
    target: 'at most 1.5x',
    met: ratio <= 1.5,
  };
}

/** The key of the object numbered `n`. */
export function keySql(space: string): string {
  return `'area-' || n % 23 || '/' || n % 997 || '/' || if(n % 100 = 3, 'my${space}', '') || left(md5('k' || n), 20) || '.jpg'`;
}

/** On day 1, one object in a hundred is new, one is gone and one has changed. One key in a hundred is encoded. */
export async function writeDay(bench: Bench, format: FormatName, objects: number, day: number): Promise<Day> {
  const dir = bench.tempDir();
  const { manifestName: name, extension } = FORMATS[format];
  const { schema } = await loadEncoder(format);
  const { space, spellTime, options } = WRITING[format];
  mkdirSync(join(dir, 'data'));
  const instance = await DuckDBInstance.create();
  const writeFile = async (file: number): Promise<unknown> =>
    (await instance.connect()).run(`COPY (
      SELECT 'photos' AS bucket,
        ${keySql(space)} AS key,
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

function writeManifest(dir: string, fileFormat: string, fileSchema: string): void {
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
  writeFileSync(join(dir, 'manifest.json'), manifest);
  writeFileSync(join(dir, 'manifest.checksum'), md5(manifest));
}
