import { createReadStream } from 'node:fs';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';

/** DuckDB's own limit. A real row has a few hundred bytes. */
const MAX_LINE_BYTES = 2_000_000;
/** Under the limit, so that only a line which spans chunks can pass it. */
const CHUNK_BYTES = 2 ** 20;

/**
 * Says what is wrong if a CSV file cannot be unpacked or has an overlong line. DuckDB cannot be left to find
 * that: if such a line is the file's last, it may pass over it without a word.
 */
export async function problemWithLines(path: string, signal?: AbortSignal): Promise<string | undefined> {
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  const unpacking = path.endsWith('.gz') ? [createGunzip({ chunkSize: CHUNK_BYTES })] : [];
  try {
    await pipeline([file, ...unpacking, measureLines()], { signal });
    return undefined;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (error instanceof RangeError || code?.startsWith('Z_')) return `cannot be read: ${message}`;
    throw error;
  }
}

function measureLines(): Writable {
  let unfinished = 0;
  return new Writable({
    write(chunk: Buffer, _encoding, next) {
      const end = chunk.indexOf('\n');
      const length = unfinished + (end < 0 ? chunk.length : end);
      unfinished = end < 0 ? length : chunk.length - chunk.lastIndexOf('\n') - 1;
      next(length > MAX_LINE_BYTES ? new RangeError('it has a line of more than 2 MB') : undefined);
    },
  });
}
