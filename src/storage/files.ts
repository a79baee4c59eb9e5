import { createHash, randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PermanentError } from '../base/errors.js';
import type { Storage, StoredFile } from './storage.js';

/** A temporary file without a name, so that it goes when we do, however we end. */
export async function openScratchFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `stocktake-${randomUUID()}`);
  const handle = await open(path, 'wx+', 0o600);
  await unlink(path);
  return handle;
}

/** Writes a body to an open file, and measures it on the way. */
export async function writeBody(
  handle: FileHandle,
  body: Buffer | AsyncIterable<Buffer>,
  signal?: AbortSignal,
): Promise<StoredFile> {
  const hash = createHash('md5');
  let size = 0;
  for await (const chunk of Buffer.isBuffer(body) ? [body] : body) {
    signal?.throwIfAborted();
    hash.update(chunk);
    size += chunk.length;
    await handle.writeFile(chunk);
  }
  return { size, md5: hash.digest('hex') };
}

/** False if there is no such file. Throws if there is one of another size. */
export async function holdsFile(storage: Storage, key: string, file: StoredFile): Promise<boolean> {
  const size = await storage.size(key);
  if (size !== undefined && size !== file.size) throw damagedFileError(storage.locate(key));
  return size !== undefined;
}

export function damagedFileError(path: string): PermanentError {
  return new PermanentError(
    `${path} has changed since it was written. Check its storage, and run the job again.`,
  );
}
