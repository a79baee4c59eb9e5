import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvRowEncoder } from '../../../src/inventory/formats/csv-rows.js';
import { rowBatches } from '../../../src/inventory/rows/batches.js';
import { FIELDS, fieldsNamed } from '../../../src/report-format/fields.js';

const EPOCH_2000_US = 946_684_800_000_000n;
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...'"\n,+ ~*%=/a') }));
const VALUES = {
  string: text,
  boolean: fc.boolean(),
  int64: fc.oneof(
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc
      .tuple(fc.integer({ min: 0, max: 18 }), fc.bigInt(-1n, 1n))
      .map(([power, off]) => 10n ** BigInt(power) + off),
    fc.bigInt(0n, 2n ** 53n + 9n),
  ),
  // Microseconds since 1970, from the year 0 to the year 9999.
  timestamp: fc.oneof(
    fc.bigInt(-62_167_219_200_000_000n, 253_402_300_799_999_999n),
    fc.bigInt(-2000n, 2000n),
  ),
};

function int64(value) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(value);
  return bytes;
}

function copyRow(fields, values) {
  const parts = values.flatMap((value, index) => {
    if (value === null) return [Buffer.from([255, 255, 255, 255])];
    const bytes = {
      string: () => Buffer.from(value),
      boolean: () => Buffer.from([+value]),
      int64: () => int64(value),
      timestamp: () => int64(value - EPOCH_2000_US),
    }[fields[index].type]();
    return [int64(BigInt(bytes.length)).subarray(4), bytes];
  });
  return Buffer.concat([Buffer.from([0, values.length]), ...parts]);
}

/** The report format, written the slow and obvious way. */
function expectedCell({ name, type }, value) {
  if (value === null) return '';
  if (name === 'Key') {
    return encodeURIComponent(value)
      .replace(/[!'()~]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`)
      .replace(/%(2F|3A)/g, decodeURIComponent);
  }
  if (name === 'ObjectAccessControlList') return Buffer.from(value).toString('base64');
  if (name === 'ETag') return value.replace(/^"(.*)"$/s, '$1').replaceAll('"', '""');
  if (type === 'timestamp')
    return new Date(Number((value - (((value % 1000n) + 1000n) % 1000n)) / 1000n)).toISOString();
  return String(value).replaceAll('"', '""');
}

const table = fc.subarray(FIELDS.slice(2)).chain((optional) => {
  const row = fc.tuple(text, ...optional.map(({ type }) => fc.option(VALUES[type])));
  return fc.record({ fields: fc.constant([FIELDS[1], ...optional]), rows: fc.array(row, { maxLength: 12 }) });
});

test('any rows, cut at any bytes, become the lines that the format prescribes', async () => {
  const cuts = fc.array(fc.nat(), { maxLength: 40 });
  const property = fc.asyncProperty(
    table,
    cuts,
    fc.integer({ min: 1, max: 400 }),
    async ({ fields, rows }, cuts, batchBytes) => {
      const stream = Buffer.concat([...rows.map((row) => copyRow(fields, row)), Buffer.from([255, 255])]);
      const edges = [0, ...cuts.map((cut) => cut % stream.length).sort((a, b) => a - b), stream.length];
      const pieces = edges.slice(1).map((end, index) => stream.subarray(edges[index], end));
      const batches = await Readable.from(pieces).pipe(rowBatches(batchBytes, -1)).toArray();

      const encode = csvRowEncoder('my-bucket', [FIELDS[0], ...fields]);
      const expected = rows.map(
        (row) => `"my-bucket",${row.map((value, at) => `"${expectedCell(fields[at], value)}"`).join()}\n`,
      );
      expect(Buffer.concat(batches.map(({ bytes }) => encode(bytes))).toString()).toBe(expected.join(''));
      expect(batches.reduce((sum, batch) => sum + batch.rows, 0)).toBe(rows.length);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 400 });
});

test('a size that is only totalled stays out of the line', async () => {
  const fields = fieldsNamed(['Key', 'Size']);
  const rows = [
    copyRow(fields, ['a', 5_000_000_000n]),
    copyRow(fields, ['b', null]),
    copyRow(fields, ['c', 7n]),
  ];
  const [batch] = await Readable.from(rows).pipe(rowBatches(1000, 1)).toArray();
  expect(batch.objectBytes).toBe(5_000_000_007);
  expect(String(csvRowEncoder('b', fieldsNamed(['Bucket', 'Key']))(batch.bytes))).toBe(
    '"b","a"\n"b","b"\n"b","c"\n',
  );
});

test('an infinite time is a missing value', () => {
  const fields = fieldsNamed(['Bucket', 'Key', 'LastModifiedDate']);
  for (const extreme of [2n ** 63n - 1n, -(2n ** 63n)]) {
    const row = copyRow(fields.slice(1), ['k', extreme + EPOCH_2000_US]);
    expect(String(csvRowEncoder('b', fields)(row))).toBe('"b","k",""\n');
  }
});

test('a stream that stops within a row is an error', async () => {
  const cut = copyRow(fieldsNamed(['Key']), ['key']).subarray(0, -1);
  await expect(Readable.from([cut]).pipe(rowBatches(1000, -1)).toArray()).rejects.toThrow('middle of a row');
});
