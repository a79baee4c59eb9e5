// `report reads`: adds access logs to the reads that are kept.
import { open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { quotedString } from '@duckdb/node-api';
import pMap from 'p-map';
import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import { findLogFile, readBytes, unzipped } from '../../logs/log-file.js';
import { checkLogOptions, nothingPassedOver, type PassedOver } from '../../logs/options.js';
import { type Request, type RequestOptions, readRequests, tidyUrlPrefix } from '../../logs/requests.js';
import { parseLocation } from '../../storage/location.js';
import { openStorage } from '../../storage/open.js';
import type { S3Options } from '../../storage/s3-options.js';
import { LOOKUPS_AT_ONCE } from '../catalog.js';
import type { WorkspaceOptions } from '../options.js';
import type { Report } from '../report.js';
import type { Workspace } from '../sql/workspace.js';
import type { KeptReadsOptions } from './files.js';
import { keepReads, loadKeptReads, withReadsWorkspace } from './kept-reads.js';
import { Coverage, findHoles, type Span } from './log-coverage.js';

export interface RecordReadsOptions extends RequestOptions, KeptReadsOptions, WorkspaceOptions {
  /** The bucket's name in the logs, if it is not the report's. */
  bucket?: string;
}

export interface RecordedReads {
  files: number;
  /** The requests in these logs, and how many of them read an object. */
  requests: number;
  reads: number;
  /** Requests that were left out, because the log says that they were for another bucket. */
  otherBuckets: number;
  /** The files that have lines which gave nothing. */
  passedOver: (PassedOver & { file: string })[];
  /** The first and last request of all the logs given so far, and the holes between them. */
  covered: { from: Date; to: Date; holes: { from: Date; to: Date }[] } | null;
}

interface Log {
  file: string;
  open(): Promise<AsyncIterable<Buffer>>;
}

/** Keeps the reads of all the logs or of none. A log may be given any number of times, and in any order. */
export async function recordReads(
  report: Report,
  targets: string[],
  options: RecordReadsOptions = {},
): Promise<RecordedReads> {
  checkLogOptions(options);
  if (!Array.isArray(targets) || targets.length === 0)
    throw new UsageError('Give a list of one or more logs.');
  const logs = (await pMap(targets, (target) => findLogs(target, options), { concurrency: 1 })).flat();
  const { bucket = report.manifest.sourceBucket } = options;
  const urlPrefix = tidyUrlPrefix(options.urlPrefix);

  return withReadsWorkspace(options, async (workspace) => {
    const kept = await loadKeptReads(workspace, report, options);
    const coverage = kept.coverage.get(urlPrefix) ?? new Coverage();
    kept.coverage.set(urlPrefix, coverage);
    const path = join(workspace.directory, 'requests.csv');
    const totals = await writeRequests(workspace, logs, path, coverage, { ...options, bucket });
    if (totals.requests === 0 && totals.otherBuckets > 0) {
      throw new PermanentError(
        `These are logs of other buckets than ${bucket}. If they call it by another name, give that with --bucket.`,
      );
    }
    await keepReads(
      workspace,
      kept,
      `SELECT ${quotedString(urlPrefix)} AS url_prefix, key,
         epoch_ms(read)::TIMESTAMPTZ AS last_read, epoch_ms(write)::TIMESTAMPTZ AS last_write
       FROM read_csv(${quotedString(path)}, columns = {read: 'BIGINT', write: 'BIGINT', key: 'VARCHAR'},
         auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\\n')`,
    );
    return { files: logs.length, ...totals, covered: describeCoverage(coverage.spans) };
  });
}

/** A file, a pipe, the files under a folder, or the objects whose keys begin as an s3:// URL does. */
async function findLogs(target: string, options: S3Options): Promise<Log[]> {
  const inS3 = /^s3:\/\//i.test(target);
  if (!inS3 && !(await stat(target).catch(() => undefined))?.isDirectory()) {
    const file = await findLogFile(target);
    return [{ file: file.path, open: async () => readBytes(file) }];
  }
  const [, folder = target, start = ''] = /^(s3:\/\/.+\/)([^/]*)$/is.exec(target) ?? [];
  const storage = await openStorage(parseLocation(folder, options));
  const keys = await storage.list(start);
  if (keys.length === 0) throw new PermanentError(`There are no logs in ${target}.`);
  return keys.map((key) => ({
    file: storage.locate(key),
    async open() {
      const bytes = await storage.open(key);
      if (!bytes) throw new PermanentError('It was removed before it could be read.');
      return unzipped(bytes);
    },
  }));
}

/** Writes each read and write as a line of CSV, which DuckDB can then add up in bounded memory. */
async function writeRequests(
  { signal, onProgress }: Workspace,
  logs: Log[],
  path: string,
  coverage: Coverage,
  options: RecordReadsOptions,
): Promise<Omit<RecordedReads, 'files' | 'covered'>> {
  const totals = { requests: 0, reads: 0, otherBuckets: 0 };
  function toCsv({ time, kind, keys, bucket }: Request): string {
    if (bucket !== undefined && bucket !== options.bucket) {
      totals.otherBuckets++;
      return '';
    }
    totals.requests++;
    if (kind === 'read' && keys.length > 0) totals.reads++;
    coverage.add(time);
    let csv = '';
    for (const key of keys)
      csv += `${kind === 'read' ? `${time},` : `,${time}`},"${key.replaceAll('"', '""')}"\n`;
    return csv;
  }

  const output = await open(path, 'a');
  let written: Promise<void> = Promise.resolve();
  async function read(log: Log, index: number): Promise<RecordedReads['passedOver']> {
    const passedOver = nothingPassedOver();
    for await (const requests of readRequests(await log.open(), options, passedOver)) {
      signal?.throwIfAborted();
      onProgress?.('Reading the logs', index / logs.length);
      const csv = requests.map(toCsv).join('');
      // One write at a time, so that the lines of two logs are not mixed.
      written = written.then(() => output.appendFile(csv));
      await written;
    }
    return passedOver.bad + passedOver.noRequest > 0 ? [{ file: log.file, ...passedOver }] : [];
  }
  const readOrExplain = (log: Log, index: number): Promise<RecordedReads['passedOver']> =>
    read(log, index).catch((error) => {
      throw new PermanentError(`No reads were kept. ${log.file}: ${messageOf(error)}`);
    });
  // S3 delivers its logs as many small objects, so several are read at once.
  const passedOver = await pMap(logs, readOrExplain, { concurrency: LOOKUPS_AT_ONCE }).finally(() =>
    output.close(),
  );
  return { ...totals, passedOver: passedOver.flat() };
}

function describeCoverage(spans: Span[]): RecordedReads['covered'] {
  const [first, last] = [spans[0], spans.at(-1)];
  if (!first || !last) return null;
  const dates = ([from, to]: Span) => ({ from: new Date(from), to: new Date(to) });
  const whole: Span = [first[0], last[1]];
  return { ...dates(whole), holes: findHoles(spans, whole).map(dates) };
}
