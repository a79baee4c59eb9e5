import { randomBytes } from 'node:crypto';
import type { Dirent } from 'node:fs';
import { link, mkdir, open, readdir, readFile, rename, rm, rmdir, stat, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PermanentError, QuotaError } from '../base/errors.js';
import { damagedFileError, holdsFile, writeBody } from './files.js';
import { checkKey } from './location.js';
import type { Storage, StoredFile } from './storage.js';

const READ_CHUNK_BYTES = 1 << 20;
const FOLDER_ATTEMPTS = 100;

/** Error codes that mean no more than "there is no such file". */
const ABSENT = ['ENOENT', 'ENOTDIR', 'EISDIR'];
/** Error codes of a hard link to another disk, or on one that has no links. */
const CANNOT_LINK = ['EXDEV', 'EPERM', 'ENOTSUP', 'ENOSYS', 'EMLINK'];
const FULL = ['ENOSPC', 'EDQUOT'];
const REFUSED = ['EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EISDIR', 'EEXIST', 'ENAMETOOLONG', 'ELOOP', 'EFBIG'];

export class DirectoryStorage implements Storage {
  readonly bucketUrl: string;
  readonly prefix = '';

  constructor(private readonly root: string) {
    this.bucketUrl = pathToFileURL(root).href;
  }

  locate(key: string): string {
    checkKey(key);
    return join(this.root, key);
  }

  put(key: string, body: Buffer | AsyncIterable<Buffer>, signal?: AbortSignal): Promise<StoredFile> {
    return this.publish(key, (draft) => writeDraft(draft, body, signal), signal);
  }

  async copy(
    from: Storage,
    fromKey: string,
    key: string,
    file: StoredFile,
    signal?: AbortSignal,
  ): Promise<boolean> {
    const source = from.locate(fromKey);
    if (!(await holdsFile(from, fromKey, file))) return false;
    const write = async (draft: string): Promise<void> => {
      if (from instanceof DirectoryStorage && (await linkDraft(source, draft))) return;
      const body = await from.open(fromKey);
      if (!body) throw new Error(`${source} was removed while it was being copied.`);
      if ((await writeDraft(draft, body, signal)).md5 !== file.md5) throw damagedFileError(source);
    };
    await this.publish(key, write, signal);
    return true;
  }

  async get(key: string): Promise<Buffer | undefined> {
    return this.ifPresent(readFile(this.locate(key)));
  }

  async open(key: string): Promise<AsyncIterable<Buffer> | undefined> {
    if ((await this.size(key)) === undefined) return undefined;
    const handle = await this.ifPresent(open(this.locate(key)));
    return handle?.createReadStream({ highWaterMark: READ_CHUNK_BYTES });
  }

  async size(key: string): Promise<number | undefined> {
    const stats = await this.ifPresent(stat(this.locate(key)));
    return stats?.isFile() ? stats.size : undefined;
  }

  async list(prefix: string): Promise<string[]> {
    const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
    const keys: string[][] = [];
    for (const entry of await this.entries(folder)) {
      const key = folder + entry.name;
      if (key.startsWith(prefix)) keys.push(entry.isDirectory() ? await this.list(`${key}/`) : [key]);
    }
    return keys.flat().sort();
  }

  async listFolders(folder: string): Promise<string[]> {
    return (await this.entries(folder)).flatMap((entry) => (entry.isDirectory() ? [entry.name] : [])).sort();
  }

  async remove(keys: string[]): Promise<{ retained: string[] }> {
    for (const path of keys.map((key) => this.locate(key))) await this.ifPresent(unlink(path));
    for (let folder of new Set(keys.map((key) => dirname(key)))) {
      // The system refuses to remove a folder that is not empty, which is the only safe way to ask.
      while (folder !== '.' && (await succeeds(rmdir(this.locate(folder))))) folder = dirname(folder);
    }
    return { retained: [] };
  }

  /** Has `write` make the file under a temporary name that begins with its key, then renames it. */
  private async publish<T>(
    key: string,
    write: (draft: string) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const path = this.locate(key);
    if (!key || key.endsWith('/')) throw new PermanentError(`${path} names a folder, not a file.`);
    const draft = `${path}.${randomBytes(6).toString('hex')}.tmp`;
    try {
      const result = await write(draft);
      signal?.throwIfAborted();
      await rename(draft, path);
      await syncFolder(dirname(path));
      return result;
    } catch (error) {
      throw translateFileError(error, this.root);
    } finally {
      // Also after a success: renaming one link of a file onto another does nothing.
      await succeeds(rm(draft, { force: true }));
    }
  }

  private async entries(folder: string): Promise<Dirent[]> {
    return (await this.ifPresent(readdir(this.locate(folder), { withFileTypes: true }))) ?? [];
  }

  private async ifPresent<T>(operation: Promise<T>): Promise<T | undefined> {
    try {
      return await operation;
    } catch (error) {
      if (hasCode(error, ABSENT)) return undefined;
      throw translateFileError(error, this.root);
    }
  }
}

export function translateFileError(error: unknown, root: string): unknown {
  if (hasCode(error, FULL))
    return new QuotaError(
      `The disk of ${root} is full or over quota (${error.code}). Free some space there.`,
    );
  if (hasCode(error, REFUSED))
    return new PermanentError(
      `Cannot use ${root} (${error.message}). Fix that, or choose another directory.`,
    );
  return error;
}

async function writeDraft(
  draft: string,
  body: Buffer | AsyncIterable<Buffer>,
  signal?: AbortSignal,
): Promise<StoredFile> {
  const handle = await inFolder(dirname(draft), () => open(draft, 'wx'));
  try {
    const file = await writeBody(handle, body, signal);
    await handle.sync();
    return file;
  } finally {
    await handle.close();
  }
}

async function linkDraft(source: string, draft: string): Promise<boolean> {
  try {
    await inFolder(dirname(draft), () => link(source, draft));
    return true;
  } catch (error) {
    if (hasCode(error, CANNOT_LINK) || !(await succeeds(stat(source)))) return false;
    throw error;
  }
}

/** Creates a file in a folder that may not exist, and that `remove` may take away again while it is empty. */
async function inFolder<T>(folder: string, create: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      if (attempt > 1) await makeFolder(folder);
      return await create();
    } catch (error) {
      if (!hasCode(error, ['ENOENT'])) throw error;
      if (attempt === FOLDER_ATTEMPTS)
        throw new PermanentError(`Cannot write in ${folder} (${error.message}). Choose another directory.`);
    }
  }
}

/** Unlike a recursive mkdir, this makes each new level durable. */
async function makeFolder(folder: string): Promise<void> {
  if (await succeeds(stat(folder))) return;
  await makeFolder(dirname(folder));
  try {
    await mkdir(folder);
  } catch (error) {
    if (!hasCode(error, ['EEXIST'])) throw error;
  }
  await syncFolder(dirname(folder));
}

/** Makes a folder's entries survive a power cut, on the file systems that can be asked to. */
async function syncFolder(folder: string): Promise<void> {
  try {
    const handle = await open(folder);
    await handle.sync().finally(() => handle.close());
  } catch (error) {
    if (!hasCode(error, ['ENOENT', 'EINVAL', 'ENOTSUP', 'EACCES'])) throw error;
  }
}

function succeeds(operation: Promise<unknown>): Promise<boolean> {
  return operation.then(
    () => true,
    () => false,
  );
}

function hasCode(error: unknown, codes: string[]): error is NodeJS.ErrnoException {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}
