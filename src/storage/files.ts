import { createHash, randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, PermanentError } from '../base/errors.js';
import type { Storage, StoredFile } from './storage.js';

export interface ScratchFile extends Pick<FileHandle, 'read' | 'close'> {
  /** Appends. */
  writeFile(bytes: Buffer): Promise<void>;
}

/** The process has run out of something other than disk, which may pass. */
const PASSING = ['EMFILE', 'ENFILE', 'ENOMEM'];

/** A temporary file without a name, so that it goes when we do, however we end. */
export async function openScratchFile(): Promise<ScratchFile> {
  const path = join(tmpdir(), `stocktake-${randomUUID()}`);
  const handle = await open(path, 'wx+', 0o600).catch(blameTempDir);
  await unlink(path);
  return {
    read: handle.read.bind(handle),
    writeFile: (bytes) => handle.writeFile(bytes).catch(blameTempDir),
    close: () => handle.close(),
  };
}

function blameTempDir(error: NodeJS.ErrnoException): never {
  if (PASSING.includes(error.code ?? '')) throw error;
  throw new PermanentError(
    `Cannot write a temporary file in ${tmpdir()} (${messageOf(error)}). ` +
      'Set TMPDIR to a writable directory with enough free space.',
  );
}

/** Writes a body to an open file, and measures it on the way. */
export async function writeBody(
  handle: Pick<ScratchFile, 'writeFile'>,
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
