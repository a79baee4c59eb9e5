import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { realpath, symlink } from 'node:fs/promises';
import { isAbsolute, join, sep } from 'node:path';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import pMap from 'p-map';
import prettyBytes from 'pretty-bytes';
import type { Storage } from '../../storage/storage.js';
import { formatOf } from '../columns.js';
import { DamagedReportError } from '../damage.js';
import type { Watcher } from '../options.js';
import type { DataFile, Report } from '../report.js';
import { problemWithLines } from './csv-lines.js';
import { findIndexes } from './index-store.js';

const FILES_AT_ONCE = 4;

export interface GatherOptions {
  /** Measure the lines of CSV files even where that is not needed to read them safely. */
  thorough?: boolean;
  /** Work on the files that may begin before those on disk have been checked. Damage outranks its own error. */
  meanwhile?(): Promise<unknown>;
}

/**
 * Checks the size and checksum of every data file, and puts each in `directory` under its own name: as a link
 * if it is on disk, and otherwise as a copy. Throws a DamagedReportError that names all the bad ones.
 */
export async function gatherDataFiles(
  report: Report,
  directory: string,
  { signal, onProgress }: Watcher,
  { thorough, meanwhile }: GatherOptions = {},
): Promise<void> {
  const { storage, files } = report;
  const total = files.reduce((sum, { size }) => sum + size, 0);
  const text = `Checking ${prettyBytes(total)} of data files`;
  const onDisk = isAbsolute(storage.locate(''));
  const measuresLines =
    formatOf(report.manifest).reader === 'read_csv' && (thorough || !(await hasSafeLines(report)));
  let done = 0;

  async function readInto(sink: Writable, file: DataFile): Promise<string | undefined> {
    const hash = createHash('md5');
    async function* hashed(): AsyncIterable<Buffer> {
      for await (const chunk of (await storage.open(file.key)) ?? []) {
        hash.update(chunk);
        done += chunk.length;
        if (!(onDisk && meanwhile)) onProgress?.(text, done / total);
        yield chunk;
      }
    }
    await pipeline(hashed(), sink, { signal });
    return hash.digest('hex') === file.md5 ? undefined : 'its MD5 checksum is not the one in the manifest';
  }

  async function place(file: DataFile): Promise<string | undefined> {
    signal?.throwIfAborted();
    const size = await storage.size(file.key);
    if (size === undefined) return 'missing';
    if (await leadsOutside(storage, file.key)) return 'a link that leads outside the report';
    if (size !== file.size) return `${size} bytes, where the manifest says ${file.size}`;
    const target = join(directory, file.name);
    if (!onDisk) return readInto(createWriteStream(target), file);
    await symlink(storage.locate(file.key), target);
  }

  async function check(file: DataFile): Promise<string | undefined> {
    const problem = onDisk
      ? await readInto(new Writable({ write: (_chunk, _, next) => next() }), file)
      : undefined;
    return problem ?? (measuresLines ? problemWithLines(join(directory, file.name), signal) : undefined);
  }

  const placing = await pMap(files, place, { concurrency: FILES_AT_ONCE });
  const checking = pMap(files, (file, index) => placing[index] ?? check(file), {
    concurrency: FILES_AT_ONCE,
  });
  const working = placing.some(Boolean) ? undefined : meanwhile?.();
  await Promise.allSettled([checking, working]);
  const problems = await checking;
  const damage = files.flatMap(({ key }, index) => {
    const problem = problems[index];
    return problem ? [{ file: storage.locate(key), problem }] : [];
  });
  if (damage.length > 0) throw new DamagedReportError(damage);
  await working;
}

/**
 * Measuring a CSV file's lines means unpacking it once more. Our own reports do without: all their fields are quoted,
 * and DuckDB does notice an overlong one of those. Any other report was measured when its folder index was made.
 */
async function hasSafeLines(report: Report): Promise<boolean> {
  const { details, folder, checksum } = report;
  return details !== undefined || !(await findIndexes(report, { folder, checksum }).next()).done;
}

/** Whether a symbolic link takes a key on disk out of the storage's folder. */
export async function leadsOutside(storage: Storage, key: string): Promise<boolean> {
  if (!isAbsolute(storage.locate(key))) return false;
  const [root, path] = await Promise.all([
    realpath(storage.locate('')),
    realpath(storage.locate(key)).catch(() => undefined),
  ]);
  return path !== undefined && !path.startsWith(join(root, sep));
}
