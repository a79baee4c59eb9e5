import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { realpath, symlink } from 'node:fs/promises';
import { isAbsolute, join, sep } from 'node:path';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import pMap from 'p-map';
import prettyBytes from 'pretty-bytes';
import type { Storage } from '../storage/storage.js';
import { formatOf } from './columns.js';
import { problemWithLines } from './csv-lines.js';
import { DamagedReportError } from './damage.js';
import type { Watcher } from './options.js';
import type { DataFile, Report } from './report.js';

const FILES_AT_ONCE = 4;

/**
 * Checks the size and checksum of every data file, and puts each in `directory` under its own name: as a link
 * if it is on disk, and otherwise as a copy. Throws a DamagedReportError that names all the bad ones.
 *
 * Measuring a CSV file's lines means unpacking it once more. Unless `thorough`, that is left out for our own
 * reports, whose fields are all quoted: DuckDB does notice an overlong one of those.
 */
export async function gatherDataFiles(
  report: Report,
  directory: string,
  watcher: Watcher,
  thorough = false,
): Promise<void> {
  const { storage, files } = report;
  const total = files.reduce((sum, { size }) => sum + size, 0);
  const text = `Checking ${prettyBytes(total)} of data files`;
  const measuresLines = formatOf(report.manifest).reader === 'read_csv' && (thorough || !report.details);
  let done = 0;

  async function problemWith(file: DataFile): Promise<string | undefined> {
    watcher.signal?.throwIfAborted();
    const size = await storage.size(file.key);
    if (size === undefined) return 'missing';
    if (await leadsOutside(storage, file.key)) return 'a link that leads outside the report';
    if (size !== file.size) return `${size} bytes, where the manifest says ${file.size}`;

    const hash = createHash('md5');
    async function* hashed(): AsyncIterable<Buffer> {
      for await (const chunk of (await storage.open(file.key)) ?? []) {
        hash.update(chunk);
        done += chunk.length;
        watcher.onProgress?.(text, done / total);
        yield chunk;
      }
    }
    const [source, target] = [storage.locate(file.key), join(directory, file.name)];
    if (isAbsolute(source)) await symlink(source, target);
    const sink = isAbsolute(source)
      ? new Writable({ write: (_chunk, _, next) => next() })
      : createWriteStream(target);
    await pipeline(hashed(), sink, { signal: watcher.signal });
    if (hash.digest('hex') !== file.md5) return 'its MD5 checksum is not the one in the manifest';
    return measuresLines ? problemWithLines(target, watcher.signal) : undefined;
  }

  const problems = await pMap(files, problemWith, { concurrency: FILES_AT_ONCE });
  const damage = files.flatMap(({ key }, index) => {
    const problem = problems[index];
    return problem ? [{ file: storage.locate(key), problem }] : [];
  });
  if (damage.length > 0) throw new DamagedReportError(damage);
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
