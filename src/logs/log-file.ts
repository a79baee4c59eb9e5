import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, open, stat, unlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { PermanentError, UsageError } from '../base/errors.js';

/** A file as it was when first seen: what is appended later is left for the next time. */
export interface LogFile {
  path: string;
  size: number;
  /** What a pipe gave, so that it can be read more than once. */
  copy?: FileHandle;
}

const CHUNK_BYTES = 64 * 1024;
const GZIP_START = Buffer.from([0x1f, 0x8b]);

/** `-` is standard input. */
export async function findLogFile(path: string): Promise<LogFile> {
  if (path === '-') return copyPipe('standard input', process.stdin);
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new PermanentError(`There is no file ${path}.`) : error;
  });
  if (stats.isDirectory())
    throw new UsageError(`${path} is a folder. Name its files, as in ${join(path, '*')}.`);
  return stats.isFile() ? { path, size: stats.size } : copyPipe(path, createReadStream(path));
}

/** The copy has no name, so it goes when the process does, however that ends. */
async function copyPipe(path: string, pipe: Readable): Promise<LogFile> {
  const name = join(tmpdir(), `stocktake-${randomUUID()}`);
  const copy = await open(name, 'wx+', 0o600);
  await unlink(name);
  await writeFile(copy, pipe);
  return { path, size: (await copy.stat()).size, copy };
}

/** The file's bytes, unzipped if they are gzipped, up to `limit`. `onRead` hears how far into the file it is. */
export async function* readBytes(
  file: LogFile,
  { limit = Infinity, onRead }: { limit?: number; onRead?(bytes: number): void } = {},
): AsyncGenerator<Buffer> {
  let left = limit;
  for await (const chunk of unzipped(storedBytes(file, onRead))) {
    yield chunk.subarray(0, Math.min(left, chunk.length));
    left -= chunk.length;
    if (left <= 0) return;
  }
}

async function* storedBytes(file: LogFile, onRead?: (bytes: number) => void): AsyncGenerator<Buffer> {
  const handle = file.copy ?? (await open(file.path));
  const readAt = (position: number) =>
    handle.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, Math.min(CHUNK_BYTES, file.size - position), position);
  try {
    // The next chunk is fetched while the caller works on this one.
    for (let position = 0, next = readAt(0); ; ) {
      const { buffer, bytesRead } = await next;
      if (bytesRead === 0) return;
      position += bytesRead;
      next = readAt(position);
      next.catch(() => {});
      onRead?.(position);
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    if (!file.copy) await handle.close();
  }
}

export async function* unzipped(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const rest = bytes[Symbol.asyncIterator]();
  const first = await rest.next();
  if (first.done) return;
  async function* whole(): AsyncGenerator<Buffer> {
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  try {
    const isZipped = GZIP_START.equals(first.value.subarray(0, 2));
    yield* isZipped ? pipeline(whole(), createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : whole();
  } finally {
    await rest.return?.();
  }
}
