import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { csvRowEncoder } from './csv-rows.js';
import type { Encoder } from './encoder.js';

/** How many lines zlib should be able to look back. */
const WINDOW_LINES = 24;

export const csv: Encoder = {
  schema: (fields) => fields.map(({ name }) => name).join(', '),
  async *encode(bucket, fields, batches) {
    const encodeRows = csvRowEncoder(bucket, fields);
    const input = batches[Symbol.asyncIterator]();
    let next = await input.next();
    const first = encodeRows(next.done ? Buffer.alloc(0) : next.value);
    async function* lines(): AsyncIterable<Buffer> {
      yield first;
      for (next = await input.next(); !next.done; next = await input.next()) yield encodeRows(next.value);
    }
    // One batch is rewritten here while zlib compresses the one before on another thread.
    const ahead = Readable.from(lines(), { highWaterMark: 1 });
    // Without checksums the lines compress so easily that a closer look costs no time.
    const effort = fields.some(({ name }) => name === 'ETag')
      ? { level: 1, windowBits: windowBitsFor(first) }
      : { level: 3 };
    const gzip = createGzip({ ...effort, chunkSize: 256 * 1024 });
    // A failure reaches the caller through the stream.
    yield* pipeline(ahead, gzip, () => {});
  },
};

/**
 * A row resembles its neighbours most. Further back, zlib finds mainly chance matches among checksums, so
 * a small window is both faster, by about a quarter, and smaller.
 */
function windowBitsFor(lines: Buffer): number {
  let end = 0;
  for (let line = 0; line < WINDOW_LINES; line++) end = lines.indexOf('\n', end) + 1 || 2 ** 15 + end;
  return Math.max(12, Math.min(15, Math.ceil(Math.log2(end))));
}
