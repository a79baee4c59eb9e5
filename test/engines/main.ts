// Runs the code of docs/engines.md on a real Spark and Trino. That page says how to start it.
import { deepStrictEqual } from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { withBench } from '../../bench/support/index.js';
import { runInventory } from '../../dist/client/library.js';
import { codeBlocks } from '../support/docs.js';
import { sql } from '../support/sharded-layout.js';
import { runSpark, startMetastore, startTrino } from './engines.js';

const FORMATS = { csv: 'CSV', parquet: 'Parquet' };
const FOLDER_IN_DOC = /s3a?:\/\/reports\/inventory\/photos\/daily/;
const KEYS = [
  ...[
    'a b',
    'a+b',
    'a%20b',
    '100%',
    'a,b',
    '"quoted"',
    "it's",
    'back\\slash\\',
    'line\nbreak\r\n',
    '\ttab',
    ' ',
  ],
  ...[
    'caf\u00e9',
    'cafe\u0301',
    '写真/😀',
    '\ufeffmark',
    '\x01',
    '#first',
    'NULL',
    '\\N',
    'folder//',
    'é'.repeat(512),
  ],
  ...Array.from({ length: 5000 }, (_, index) => `photos/${index}.jpg`),
];
const TIMES = ['2026-03-29T01:30:00.123Z', '1969-12-31T23:59:59.999Z', '9999-12-31T23:59:59.999Z', null];

/** As the engines are asked to give them: key, size as text, Unix milliseconds, ETag, class and a boolean. */
const OBJECTS = KEYS.map((key, index) => [
  key,
  ['0', '9007199254740993', String(index), null, '1'][index % 5],
  TIMES[index % 4] && Date.parse(TIMES[index % 4]),
  index % 7 ? `${index.toString(16).padStart(32, '0')}-2` : null,
  ['STANDARD', 'GLACIER'][index % 2],
  [true, false, null][index % 3],
]);
const columns = (millis) =>
  `key, CAST(size AS varchar(20)), ${millis}, e_tag, storage_class, is_multipart_uploaded`;

/** The engines are slow to start, so one failure does not hide the others. */
function fail(error) {
  console.error(error.message);
  process.exitCode = 1;
}

async function expectRows(what, read, expected) {
  const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  try {
    deepStrictEqual(sorted(await read()), sorted(expected));
    console.log(`${what}: ${expected.length} rows, as expected.`);
  } catch (error) {
    fail(new Error(`${what}: ${error.message.slice(0, 2000)}`));
  }
}

await withBench(1, async (bench) => {
  const [postgres, temporal] = await Promise.all([bench.postgres(), bench.temporal()]);
  process.env.TEMPORAL_ADDRESS = temporal.address;
  const to = join(bench.tempDir(), 'our reports');
  const folderOf = (format) => join(to, 'photos', format);
  const fromDoc = (heading, format) =>
    codeBlocks('engines.md', heading).map((code) =>
      code.replace(FOLDER_IN_DOC, `file://${folderOf(format)}`),
    );

  async function report(objects, more = {}) {
    await sql(postgres.url, 'DROP TABLE IF EXISTS objects');
    await sql(postgres.url, 'CREATE TABLE objects (o jsonb)');
    await sql(postgres.url, 'INSERT INTO objects SELECT jsonb_array_elements($1)', [JSON.stringify(objects)]);
    const select = `SELECT o->>0 AS key, (o->>1)::int8 AS size,
      timestamptz 'epoch' + (o->>2 || ' ms')::interval AS last_modified_date,
      o->>3 AS e_tag, o->>4 AS storage_class, (o->>5)::boolean AS is_multipart_uploaded FROM objects`;
    const settings = { sources: { photos: { url: postgres.url, objects: select } } };
    for (const format of Object.keys(FORMATS))
      await runInventory({ source: 'photos', to, id: format, format, fileBytes: 16_384, settings, ...more });
  }
  // The first has only the default fields, and the second no objects.
  const earlier = OBJECTS.slice(0, 10);
  await report(earlier);
  await report([]);
  await report(OBJECTS, {
    fields: ['Size', 'LastModifiedDate', 'ETag', 'StorageClass', 'IsMultipartUploaded'],
  });

  const dir = bench.tempDir();
  const datesOf = (format) =>
    readdirSync(join(folderOf(format), 'hive'))
      .sort()
      .map((name) => name.slice('dt='.length));
  const inSpark = (...statements) => statements.map((statement) => `spark.sql(${JSON.stringify(statement)})`);
  const program = [
    ...Object.keys(FORMATS).flatMap((format) => [
      ...fromDoc('Spark', format),
      `rows = spark.sql("SELECT ${columns('unix_millis(last_modified_date)')} FROM photos").collect()`,
      `with open("${format}.json", "w") as file: json.dump(rows, file)`,
    ]),
    ...inSpark(
      'CREATE DATABASE of_parquet',
      'USE of_parquet',
      fromDoc('Parquet', 'parquet')[0],
      'CREATE DATABASE of_csv',
    ),
    // Trino 434 cannot read this table, so it is only created.
    ...inSpark('USE default', fromDoc('CSV', 'csv')[0]),
  ];
  const metastore = await startMetastore(bench.tempDir());
  const [trino] = await Promise.all([
    startTrino(bench.tempDir(), metastore.url),
    runSpark(dir, metastore.url, program.join('\n')).catch(fail),
  ]);

  for (const [format, heading] of Object.entries(FORMATS)) {
    await expectRows(
      `Spark, ${heading}`,
      () => JSON.parse(readFileSync(join(dir, `${format}.json`), 'utf8')),
      OBJECTS,
    );

    const query = (statement) => trino.query(`of_${format}`, statement);
    const partitioned = format === 'csv' ? 'photos_links' : 'photos_files';
    const [sync, newest] = fromDoc('The newest report', format).map((statement) =>
      statement.replace("'inventory'", `'of_${format}'`).replace('photos_files', partitioned),
    );
    const tables = format === 'csv' ? fromDoc('CSV in Trino 434', format) : [];
    for (const statement of [...tables, fromDoc(heading, format)[1], sync])
      await query(statement).catch(fail);

    const millis = "date_diff('millisecond', timestamp '1970-01-01', last_modified_date)";
    const values = (from) => () => query(`SELECT ${columns(millis)} FROM (${from})`);
    const dates = datesOf(format);
    const [first, empty] = dates.map((date) => values(`SELECT * FROM photos WHERE dt = '${date}'`));
    await expectRows(`Trino, ${heading}`, values(newest), OBJECTS);
    await expectRows(
      `Trino, ${heading}, default fields`,
      first,
      earlier.map((row) => row.with(5, null)),
    );
    await expectRows(`Trino, ${heading}, an empty bucket`, empty, []);
    await expectRows(
      `Trino, ${heading}, partitions`,
      () => query(`SELECT dt FROM "${partitioned}$partitions"`),
      dates.map((date) => [date]),
    );
  }
  await Promise.all([trino.stop(), metastore.stop()]);
});
