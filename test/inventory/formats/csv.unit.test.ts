import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync, inflateRawSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { csv } from '../../../src/inventory/formats/csv.js';
import { fieldsNamed } from '../../../src/report-format/fields.js';

const FIELDS = fieldsNamed(['Bucket', 'Key', 'ETag']);
const objects = Array.from({ length: 20_000 }, (_, n) => [`photos/${n}.jpg`, hash('md5', `${n}`)]);

function* batchesOf(rows, rowsInEach) {
  const field = (text) => [Buffer.from([0, 0, 0, text.length]), Buffer.from(text)];
  const row = (values) => [Buffer.from([0, 2]), ...values.flatMap(field)];
  for (let at = 0; at < rows.length; at += rowsInEach)
    yield Buffer.concat(rows.slice(at, at + rowsInEach).flatMap(row));
}

test.each([1, 3000])(
  'batches of %i rows make one gzip member, in order and well compressed',
  async (size) => {
    const encodeFile = csv.open('b', FIELDS);
    for (const rows of [objects, [], objects.slice(0, 5)]) {
      const file = await buffer(encodeFile(Readable.from(batchesOf(rows, size))));
      const lines = rows.map(([key, eTag]) => `"b","${key}","${eTag}"\n`).join('');
      expect(execFileSync('gzip', ['-d'], { input: file, encoding: 'utf8', maxBuffer: 1e7 })).toBe(lines);
      // This stops at the end of the first member.
      expect(inflateRawSync(file.subarray(10)).toString()).toBe(lines);
      expect(file.length).toBeLessThan(gzipSync(lines, { level: 1 }).length * 1.02 + 20);
    }
  },
);

test('a file whose rows fail gets no ending', async () => {
  async function* failing() {
    yield* batchesOf(objects, 3000);
    throw new Error('The source broke.');
  }
  await expect(buffer(csv.open('b', FIELDS)(failing()))).rejects.toThrow('The source broke.');
});
