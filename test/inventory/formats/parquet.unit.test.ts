import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { parquet } from '../../../src/inventory/formats/parquet.js';
import { POSTGRES_EPOCH_MS } from '../../../src/inventory/rows/rows.js';
import { FIELDS, type Field, fieldsNamed } from '../../../src/report-format/fields.js';
import { tempDir } from '../../support/index.js';

type Value = string | boolean | bigint | Date | null;

function tuple(values: Value[]): Buffer {
  const integer = (value: bigint | number, bytes: number) =>
    Buffer.from(
      BigInt.asUintN(8 * bytes, BigInt(value))
        .toString(16)
        .padStart(2 * bytes, '0'),
      'hex',
    );
  const bytesOf = (value: NonNullable<Value>): Buffer => {
    if (value instanceof Date) return integer(BigInt(value.getTime() - POSTGRES_EPOCH_MS) * 1000n + 999n, 8);
    if (typeof value === 'string') return Buffer.from(value);
    return typeof value === 'boolean' ? integer(Number(value), 1) : integer(value, 8);
  };
  const field = (value: Value) =>
    value === null ? [integer(-1, 4)] : [integer(bytesOf(value).length, 4), bytesOf(value)];
  return Buffer.concat([integer(values.length, 2), ...values.flatMap(field)]);
}

async function encode(fields: readonly Field[], batches: Iterable<Buffer>, onBytes = () => {}) {
  const chunks: Buffer[] = [];
  const source = (async function* () {
    yield* batches;
  })();
  for await (const chunk of parquet.open('bücket', [...fields])(source)) {
    chunks.push(chunk);
    onBytes();
  }
  const path = join(tempDir(), 'file.parquet');
  writeFileSync(path, Buffer.concat(chunks));
  return { path, file: new Uint8Array(Buffer.concat(chunks)).buffer };
}

const duckdb = await (await DuckDBInstance.create()).connect();
const readWithDuckDb = async (sql: string) => (await duckdb.runAndReadAll(sql)).getRowObjectsJS();

test('two other readers find the values that went in', async () => {
  const text = fc.oneof(
    fc.constantFrom(
      'STANDARD',
      'COLD',
      '',
      '"',
      '""',
      '"d41d"',
      'long '.repeat(20),
      'LONG '.repeat(20),
      `${'x'.repeat(17_000)}1`,
      `${'x'.repeat(17_000)}2`,
    ),
    fc.string({ unit: 'grapheme', maxLength: 20 }),
  );
  const arbitraries = {
    string: text,
    boolean: fc.boolean(),
    int64: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    timestamp: fc.date({ min: new Date('1000-01-01'), max: new Date('9999-12-31'), noInvalidDate: true }),
  };
  const key = fc.string({ unit: 'grapheme', minLength: 1 });
  const cases = fc.subarray(FIELDS.slice(2)).chain((optional) => {
    const values = optional.map(({ type }) => fc.oneof(arbitraries[type], fc.constant(null)));
    const row = fc.tuple(key, ...values);
    return fc.tuple(
      fc.constant([...FIELDS.slice(0, 2), ...optional]),
      fc.array(row, { maxLength: 60, size: 'max' }),
    );
  });
  const property = fc.asyncProperty(cases, async ([fields, rows]) => {
    const tuples = rows.map((row) => tuple([...row, 'a field to leave out']));
    const { path, file } = await encode(fields, [Buffer.concat(tuples.slice(0, 7)), ...tuples.slice(7)]);
    const expected = rows.map((row) =>
      Object.fromEntries(
        ['bücket', ...row].map((value, index) => {
          const { name, column } = fields[index];
          if (name === 'ETag') value = value?.replace(/^"(.*)"$/s, '$1') ?? null;
          if (value === '' || value === null) return [column, null];
          return [
            column,
            name === 'ObjectAccessControlList' ? Buffer.from(`${value}`).toString('base64') : value,
          ];
        }),
      ),
    );
    expect(await parquetReadObjects({ file })).toEqual(expected);
    expect(await readWithDuckDb(`FROM '${path}'`)).toEqual(expected);
  });
  await fc.assert(property, { seed: 6, numRuns: 40 });
});

test('the schema is that of AWS, in the manifest and in the file', async () => {
  const fields = fieldsNamed(['Bucket', 'Key', 'IsLatest', 'Size', 'LastModifiedDate']);
  expect(parquet.schema(fields)).toBe(
    'message s3.inventory {  required binary bucket (STRING);  required binary key (STRING);  optional boolean is_latest;  optional int64 size;  optional int64 last_modified_date (TIMESTAMP(MILLIS,true));}',
  );
  const infinity = 2n ** 63n - 1n;
  const { path, file } = await encode(fields, [tuple(['k', null, null, infinity])]);
  const { schema, row_groups } = parquetMetadata(file);
  expect(schema).toMatchObject([
    { name: 's3.inventory' },
    { name: 'bucket', repetition_type: 'REQUIRED', logical_type: { type: 'STRING' } },
    { name: 'key', repetition_type: 'REQUIRED', logical_type: { type: 'STRING' } },
    { name: 'is_latest', repetition_type: 'OPTIONAL', type: 'BOOLEAN' },
    { name: 'size', repetition_type: 'OPTIONAL', type: 'INT64' },
    {
      name: 'last_modified_date',
      logical_type: { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC: true },
    },
  ]);
  expect(row_groups[0].columns[1].meta_data?.codec).toBe('SNAPPY');
  expect(await readWithDuckDb(`SELECT last_modified_date FROM '${path}'`)).toEqual([
    { last_modified_date: null },
  ]);
});

test('a long input comes out row group by row group, and lets timers run', async () => {
  // Enough different owners that some of their hashes clash.
  const rows = 200_000;
  const template = tuple(['key-000000'.padEnd(60, '.'), 'owner-000000'.padEnd(40, '.')]);
  const positions = [template.indexOf('key-') + 4, template.indexOf('owner-') + 6];
  const events: string[] = [];
  function* batches() {
    for (let first = 0; first < rows; first += 1000) {
      const batch = Buffer.alloc(1000 * template.length, template);
      for (let row = 0; row < 1000; row++) {
        for (const at of positions)
          batch.write(`${first + row}`.padStart(6, '0'), row * template.length + at);
      }
      if (first === 0) setImmediate(() => events.push('timer'));
      yield batch;
    }
    events.push('end of input');
  }
  const { path, file } = await encode(fieldsNamed(['Bucket', 'Key', 'ObjectOwner']), batches(), () =>
    events.push('bytes'),
  );

  expect(events.slice(0, events.indexOf('end of input'))).toEqual([
    'bytes',
    'timer',
    ...Array(6).fill('bytes'),
  ]);
  const sql = `SELECT count(DISTINCT key)::INT AS rows FROM '${path}' WHERE key[5:10] = object_owner[7:12]`;
  expect(await readWithDuckDb(sql)).toEqual([{ rows }]);
  const found = await parquetReadObjects({ file });
  expect(found.filter((row) => row.key.slice(4, 10) === row.object_owner.slice(6, 12))).toHaveLength(rows);
});

test('row groups are small when files are to be', async () => {
  async function* batches() {
    for (let row = 0; row < 100; row++) yield tuple([`${row}`.padEnd(994, '.')]);
  }
  const chunks: Buffer[] = [];
  for await (const chunk of parquet.open('b', FIELDS.slice(0, 2), 40_000)(batches())) chunks.push(chunk);
  const { row_groups } = parquetMetadata(new Uint8Array(Buffer.concat(chunks)).buffer);
  expect(row_groups.map(({ num_rows }) => num_rows)).toEqual(Array(10).fill(10n));
});
