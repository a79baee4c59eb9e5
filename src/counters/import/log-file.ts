import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { PermanentError, UsageError } from '../../base/errors.js';

/** A file as it was when first seen: what is appended later is left for the next import. */
export interface LogFile {
  path: string;
  size: number;
}

export async function findLogFile(path: string): Promise<LogFile> {
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new PermanentError(`There is no file ${path}.`) : error;
  });
  if (stats.isDirectory())
    throw new UsageError(`${path} is a folder. Name its files, as in ${join(path, '*')}.`);
  if (!stats.isFile())
    throw new UsageError(`${path} is not a file. Import reads each twice, so save a pipe first.`);
  return { path, size: stats.size };
}

/** The file's bytes, unzipped if its name ends in .gz, up to `limit`. `onRead` hears how far into the file it is. */
export async function* readBytes(
  { path, size }: LogFile,
  { limit = Infinity, onRead }: { limit?: number; onRead?(bytes: number): void } = {},
): AsyncGenerator<Buffer> {
  if (size === 0) return;
  const file = createReadStream(path, { end: size - 1 });
  let left = limit;
  for await (const chunk of /\.gz$/i.test(path) ? pipeline(file, createGunzip(), () => {}) : file) {
    onRead?.(file.bytesRead);
    yield chunk.subarray(0, Math.min(left, chunk.length));
    left -= chunk.length;
    if (left <= 0) return;
  }
}

export async function* decodeText(bytes: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const chunk of bytes) yield decoder.decode(chunk, { stream: true });
    yield decoder.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new PermanentError(
      `This is not ${encoding} text. Name its --encoding, such as windows-1252 or utf-16le.`,
    );
  }
}
