import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { csvRowEncoder } from './csv-rows.js';
import type { Format } from './format.js';

export const csv: Format = {
  name: 'CSV',
  extension: '.csv.gz',
  schema: (fields) => fields.map(({ name }) => name).join(', '),
  encode(bucket, fields, batches) {
    const encodeRows = csvRowEncoder(bucket, fields);
    async function* lines(): AsyncIterable<Buffer> {
      for await (const batch of batches) yield encodeRows(batch);
    }
    // One batch is rewritten here while zlib compresses the one before on another thread.
    const ahead = Readable.from(lines(), { highWaterMark: 1 });
    // A failure reaches the caller through the returned stream.
    return pipeline(ahead, createGzip({ level: 1, chunkSize: 256 * 1024 }), () => {});
  },
};
