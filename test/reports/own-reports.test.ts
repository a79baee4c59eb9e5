import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { FIELDS } from '../../src/report-format/fields.js';
import { diffReports } from '../../src/reports/diff/diff.js';
import { summarize } from '../../src/reports/folders/summary.js';
import { verifyReport } from '../../src/reports/inspect/verify.js';
import { openReport } from '../../src/reports/report.js';
import { createNamespace, tempDir } from '../support/index.js';
import { reportOf, runInventory } from '../support/read-report.js';
import { addFilledBucket, createShardedStore, sql } from '../support/sharded-store.js';

const JS_TYPES = { string: 'String', boolean: 'Boolean', int64: 'BigInt', timestamp: 'Date' };

/** Spells a Parquet row as CSV does, checking each value's type. */
function asCsvRow(row: Record<string, unknown>) {
  const entries = FIELDS.map(({ name, column, type }) => {
    const value = row[column];
    if (value === null) return [name, ''];
    if (value === '' || value?.constructor.name !== JS_TYPES[type])
      throw new Error(`${column} is "${value}"`);
    return [name, value instanceof Date ? value.toISOString() : `${value}`];
  });
  return Object.fromEntries(entries);
}

const sorted = (rows: object[]) => rows.map((row) => JSON.stringify(row)).sort();

test('a Parquet run has the rows of a CSV run, for two other readers and for our commands', async () => {
  const [store, env] = await Promise.all([createShardedStore(2), createNamespace()]);
  const bucket = await addFilledBucket(store, 'media', 5000, 8);
  await sql(
    store.shardUrls[0],
    `INSERT INTO s3db.objects VALUES
       ($1, E'a b+~é/"x"\\n.txt', 1, 'v2', true, false, 7, '1969-12-31 23:59:59.9999Z', '"abc-2"', 'GLACIER', true, 'REPLICA',
        'SSE-KMS', 'infinity', 'GOVERNANCE', 'ON', 'ARCHIVE', 'ENABLED', 'SHA256', '{"grants": []}', '')`,
    [bucket],
  );
  await sql(
    store.shardUrls[0],
    `INSERT INTO s3db.objects (bucket_id, key, key_hash, version_id, is_latest, is_delete_marker, size)
     VALUES ($1, 'gone', 2, 'v9', true, true, 0), ($1, 'gone', 2, 'null', false, false, 4)`,
    [bucket],
  );
  const to = tempDir();
  const run = (format: string) =>
    runInventory(
      { source: store.url, bucket: 'media', to, id: format, format, versions: 'all', fields: 'all' },
      { env },
    );
  const [csv, { exitCode, stderr }] = await Promise.all([reportOf(run('csv')), run('parquet')]);
  expect(exitCode, stderr).toBe(0);

  const folder = join(to, 'media', 'parquet');
  const report = await openReport({ url: folder });
  const duckdb = await (await DuckDBInstance.create()).connect();
  const fromDuckDb = (await duckdb.runAndReadAll(`FROM '${folder}/data/*.parquet'`)).getRowObjectsJS();
  const fromHyparquet = await Promise.all(
    report.files.map(({ key }) =>
      parquetReadObjects({ file: new Uint8Array(readFileSync(join(folder, key))).buffer }),
    ),
  );
  expect(sorted(fromDuckDb.map(asCsvRow))).toEqual(sorted(csv.rows));
  expect(sorted(fromHyparquet.flat().map(asCsvRow))).toEqual(sorted(csv.rows));

  const bytes = csv.rows.reduce((sum, { Size }) => sum + Number(Size), 0);
  const compare = FIELDS.slice(2).map(({ name }) => name);
  expect(await verifyReport({ url: folder })).toMatchObject({ ok: true, objects: 5003 });
  expect(await summarize(report)).toMatchObject({ objects: 5003, bytes, versions: { old: { bytes: 4 } } });
  expect(
    await diffReports(await openReport({ url: csv.result.manifest }), report, { compare }),
  ).toMatchObject({
    added: 0,
    removed: 0,
    changed: 0,
    unchanged: 5001,
  });
});
