import { isDeepStrictEqual } from 'node:util';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { messageOf, PermanentError, UsageError } from '../../errors.js';
import { checkZone } from '../../times.js';
import { emptyCounts } from '../batch.js';
import { commitStaged } from '../commit.js';
import type { CheckedEvent } from '../event.js';
import { findRing } from '../ring.js';
import { sliceOf } from '../slices.js';
import { openStaging, stage } from '../staging.js';
import type { Store } from '../store.js';
import { loadWatchFilter } from '../watchlist.js';
import { type ReadOptions, readEvents } from './events.js';
import { recognize, remember } from './history.js';
import { findLogFile, type LogFile, readBytes } from './log-file.js';
import { retract } from './retract.js';

export interface ImportOptions extends ReadOptions {
  /** Take a file that begins like an imported one, but is not all of it, for a different log. */
  force?: boolean;
  /** `fraction` is 1 while the rows are being committed. */
  onProgress?(path: string, fraction: number): void;
}

export interface ImportedFile {
  file: string;
  /** The rows added now, and the sum of their counts. */
  rows: number;
  events: number;
  /** The rows that an earlier import had counted. */
  skipped: number;
}

interface Run {
  transaction: Transaction;
  options: ImportOptions;
  sliceSeconds: number;
  isWatched(event: CheckedEvent): boolean;
  /** Last rows of earlier imports that turn out to have been only half written. */
  truncated: CheckedEvent[];
}

/** Rows are added up in memory, and staged in the database whenever they reach one of these. */
const STAGE_AT = { tallyBytes: 32 * 1024 * 1024, events: 5000 };

/** Imports all the files or none. Rows that an earlier import counted are skipped. */
export async function importFiles(
  store: Store,
  paths: string[],
  options: ImportOptions,
): Promise<ImportedFile[]> {
  checkZone(options.tz);
  checkEncoding(options.encoding);
  const files = await Promise.all(paths.map(findLogFile));
  return transact(store.pool, 'write', async (transaction) => {
    // Reading a large file takes long, and until the commit at the end it holds up only other imports.
    await transaction.query('SET LOCAL idle_in_transaction_session_timeout = 3600000');
    await lock(transaction, 'imports');
    await openStaging(transaction);
    const { sliceSeconds } = await findRing(store, transaction);
    const run: Run = {
      transaction,
      options,
      sliceSeconds,
      isWatched: await loadWatchFilter(transaction),
      truncated: [],
    };
    const results: ImportedFile[] = [];
    for (const file of files) {
      const result = await stageFile(run, file).catch((error) => {
        throw new PermanentError(`Nothing was imported. ${file.path}: ${messageOf(error)}`);
      });
      results.push(result);
    }
    await transaction.query('SET LOCAL idle_in_transaction_session_timeout = 60000');
    await commitStaged(transaction, sliceSeconds);
    for (const event of run.truncated) await retract(transaction, event, sliceSeconds);
    return results;
  });
}

async function stageFile(run: Run, file: LogFile): Promise<ImportedFile> {
  const { transaction, options, sliceSeconds } = run;
  const { earlier = { bytes: 0, rows: 0 }, conflict, ...fingerprint } = await recognize(transaction, file);
  const result = { file: file.path, rows: 0, events: 0, skipped: 0 };
  if (earlier.bytes === fingerprint.bytes) return { ...result, skipped: earlier.rows };
  if (conflict && !options.force)
    throw new Error(
      `This begins like ${conflict}, which has been imported, but is shorter or has been edited, so rows could count twice. If it is a different log, use --force.`,
    );

  const lastImported = await lastEvent(file, earlier.bytes, options);
  const onRead = (bytes: number): void => options.onProgress?.(file.path, bytes / file.size);
  let counts = emptyCounts();
  for await (const event of readEvents(readBytes(file, { onRead }), options)) {
    if (result.skipped + result.rows < earlier.rows) {
      const wasTruncated =
        result.skipped === earlier.rows - 1 && lastImported && !isDeepStrictEqual(event, lastImported);
      if (!wasTruncated) {
        result.skipped++;
        continue;
      }
      run.truncated.push(lastImported);
    }
    result.rows++;
    result.events += event.count;
    if (event.count === 0) continue;
    if (run.isWatched(event)) counts.events.push(event);
    else counts.tally.add(sliceOf(event.time, sliceSeconds), event.user, event.action, event.count);
    if (counts.tally.bytes < STAGE_AT.tallyBytes && counts.events.length < STAGE_AT.events) continue;
    await stage(transaction, counts);
    counts = emptyCounts();
  }
  await stage(transaction, counts);
  if (result.rows > 0) await remember(transaction, file, fingerprint, result.skipped + result.rows);
  return result;
}

/** The last event in the file's first `limit` bytes, if they end within a line. */
async function lastEvent(
  file: LogFile,
  limit: number,
  options: ReadOptions,
): Promise<CheckedEvent | undefined> {
  if (limit === 0) return undefined;
  let lastByte: number | undefined;
  for await (const chunk of readBytes(file, { limit })) lastByte = chunk.at(-1);
  if (lastByte === '\n'.charCodeAt(0)) return undefined;
  let last: CheckedEvent | undefined;
  for await (const event of readEvents(readBytes(file, { limit }), options)) last = event;
  return last;
}

function checkEncoding(encoding: string): void {
  try {
    new TextDecoder(encoding);
  } catch {
    throw new UsageError(
      `There is no encoding "${encoding}". Give one like utf-8, utf-16le or windows-1252.`,
    );
  }
}
