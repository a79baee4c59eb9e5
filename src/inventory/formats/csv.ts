// A gzip file whose blocks are compressed apart from each other, as pigz does it, so that one reader can keep
// several cores busy. It is a single gzip member, since some readers stop after the first.
import { promisify } from 'node:util';
import { constants, crc32, deflateRaw } from 'node:zlib';
import { pMapIterable } from 'p-map';
import { csvRowEncoder } from './csv-rows.js';
import type { Encoder } from './encoder.js';

/** With no name and no time. */
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3]);
const EMPTY_LAST_BLOCK = Buffer.from([3, 0]);
/** Compression takes about twice as long as making the lines, so this many keep up with one thread. */
const BLOCKS_AT_ONCE = 3;
/** Smaller blocks would compress worse. */
const LEAST_BLOCK_BYTES = 128 * 1024;
/** How many lines zlib should be able to look back. */
const WINDOW_LINES = 24;

const deflate = promisify(deflateRaw);

export const csv: Encoder = {
  schema: (fields) => fields.map(({ name }) => name).join(', '),
  open(bucket, fields, fileBytes = Infinity) {
    const encodeRows = csvRowEncoder(bucket, fields);
    const hasETags = fields.some(({ name }) => name === 'ETag');
    const blockBytes = Math.min(LEAST_BLOCK_BYTES, fileBytes / 8);
    // A file overshoots its size by the blocks that are under way.
    const concurrency = Math.min(BLOCKS_AT_ONCE, Math.ceil(fileBytes / 2 ** 20));

    return async function* encodeFile(batches) {
      let checksum = 0;
      let length = 0;
      const compress = (rows: Buffer): Promise<Buffer> => {
        const lines = encodeRows(rows);
        checksum = crc32(lines, checksum);
        length += lines.length;
        // Without checksums the lines compress so easily that a closer look costs no time.
        const effort = hasETags ? { level: 1, windowBits: windowBitsFor(lines) } : { level: 3 };
        // This flush ends a block on a whole byte, so that the next can follow it.
        return deflate(lines, { ...effort, finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 256 * 1024 });
      };
      yield GZIP_HEADER;
      yield* pMapIterable(joinedTo(blockBytes, batches), compress, { concurrency });
      const trailer = Buffer.alloc(8);
      trailer.writeUInt32LE(checksum);
      trailer.writeUInt32LE(length % 2 ** 32, 4);
      yield Buffer.concat([EMPTY_LAST_BLOCK, trailer]);
    };
  },
};

async function* joinedTo(leastBytes: number, batches: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const waiting: Buffer[] = [];
  let bytes = 0;
  for await (const batch of batches) {
    waiting.push(batch);
    bytes += batch.length;
    if (bytes < leastBytes) continue;
    yield waiting.length === 1 ? batch : Buffer.concat(waiting);
    waiting.length = bytes = 0;
  }
  if (bytes > 0) yield Buffer.concat(waiting);
}

/**
 * A row resembles its neighbours most. Further back, zlib finds mainly chance matches among checksums, so
 * a small window is both faster, by about a quarter, and smaller.
 */
function windowBitsFor(lines: Buffer): number {
  let end = 0;
  for (let line = 0; line < WINDOW_LINES; line++) end = lines.indexOf('\n', end) + 1 || 2 ** 15 + end;
  return Math.max(12, Math.min(15, Math.ceil(Math.log2(end))));
}
