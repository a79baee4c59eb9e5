import { isDeepStrictEqual } from 'node:util';
import { messageOf, PermanentError } from '../../base/errors.js';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { findLogFile, type LogFile, readBytes } from '../../logs/log-file.js';
import { checkLogOptions } from '../../logs/options.js';
import { emptyCounts } from '../batch.js';
import { commitStaged } from '../database/commit.js';
import { type Counters, findRing } from '../database/counters.js';
import { dropForgottenRows } from '../database/imported-rows.js';
import { lockCounts } from '../database/revision.js';
import { openStaging, type Stage } from '../database/staging.js';
import { loadWatchFilter } from '../database/watchlist.js';
import type { CheckedEvent } from '../event.js';
import { sliceOf } from '../slices.js';
import { type ReadOptions, readEvents } from './events.js';
import { beginImport, endImport, recognize, unchanged } from './history.js';
import { findOverlap, RowHashes } from './overlap.js';
import { retract } from './retract.js';

export interface ImportOptions extends ReadOptions {
  /** Count a file's rows even if an imported one has the same. */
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
  stage: Stage;
  sliceSeconds: number;
  isWatched(event: CheckedEvent): boolean;
  importIds: number[];
  /** Last rows of earlier imports that turn out to have been only half written. */
  truncated: CheckedEvent[];
}

/** Rows are added up in memory, and staged in the database whenever they reach one of these. */
const STAGE_AT = { tallyBytes: 16 * 1024 * 1024, events: 5000, rows: 500_000 };

/** Imports all the files or none. Rows that an earlier import counted are skipped. */
export async function importFiles(
  counters: Counters,
  paths: string[],
  options: ImportOptions,
): Promise<ImportedFile[]> {
  checkLogOptions(options);
  const files = await Promise.all(paths.map(findLogFile));
  return transact(counters.pool, 'write', async (transaction) => {
    // Reading a large file takes long, and until the commit at the end it holds up only other imports.
    await transaction.query('SET LOCAL idle_in_transaction_session_timeout = 3600000');
    await lock(transaction, 'imports');
    const { sliceSeconds } = await findRing(counters, transaction);
    const run: Run = {
      transaction,
      options,
      stage: await openStaging(transaction),
      sliceSeconds,
      isWatched: await loadWatchFilter(transaction),
      importIds: [],
      truncated: [],
    };
    const results: ImportedFile[] = [];
    for (const file of files) {
      const result = await stageFile(run, file).catch((error) => {
        throw new PermanentError(`Nothing was imported. ${file.path}: ${messageOf(error)}`);
      });
      results.push(result);
    }
    await lockCounts(transaction);
    await dropForgottenRows(transaction, run.importIds);
    await commitStaged(transaction, sliceSeconds);
    for (const event of run.truncated) await retract(transaction, event, sliceSeconds);
    return results;
  });
}

async function stageFile(run: Run, file: LogFile): Promise<ImportedFile> {
  const { transaction, options } = run;
  const { prefixes, ...fingerprint } = await recognize(transaction, file);
  const earlier = prefixes.at(-1) ?? { bytes: 0, rows: 0 };
  if (earlier.bytes === fingerprint.bytes)
    return { file: file.path, rows: 0, events: 0, skipped: earlier.rows };

  const id = await beginImport(transaction, file, fingerprint);
  run.importIds.push(id);
  const result = await stageNewRows(run, file, { id, digest: fingerprint.digest }, earlier);
  await endImport(transaction, id, result.skipped + result.rows);
  const ownIds = prefixes.map((prefix) => prefix.id);
  const overlap = options.force ? undefined : await findOverlap(transaction, id, ownIds);
  if (overlap)
    throw new Error(
      `It has the same time, user and action as the imported ${overlap.path} in ${overlap.rows} of its rows, which would count twice. ` +
        'If it is that log, edited or cut, import just the rows that are new. If it is a different log, use --force.',
    );
  return result;
}

async function stageNewRows(
  run: Run,
  file: LogFile,
  { id, digest }: { id: number; digest: string },
  earlier: { bytes: number; rows: number },
): Promise<ImportedFile> {
  const { transaction, options, sliceSeconds } = run;
  const result = { file: file.path, rows: 0, events: 0, skipped: 0 };
  const lastImported = await lastEvent(file, earlier.bytes, options);
  let [counts, hashes, staged] = [emptyCounts(), new RowHashes(), 0];

  function take(event: CheckedEvent): void {
    if (result.skipped + result.rows < earlier.rows) {
      const wasTruncated =
        result.skipped === earlier.rows - 1 && lastImported && !isDeepStrictEqual(event, lastImported);
      if (!wasTruncated) return void result.skipped++;
      run.truncated.push(lastImported);
    }
    result.rows++;
    result.events += event.count;
    if (event.count === 0) return;
    hashes.add(event);
    if (run.isWatched(event)) counts.events.push(event);
    else counts.tally.add(sliceOf(event.time, sliceSeconds), event.user, event.action, event.count);
  }

  async function stage(): Promise<void> {
    await run.stage(counts);
    await hashes.save(transaction, id);
    [counts, hashes, staged] = [emptyCounts(), new RowHashes(), result.rows];
  }

  const onRead = (bytes: number): void => options.onProgress?.(file.path, bytes / file.size);
  for await (const events of readEvents(unchanged(readBytes(file, { onRead }), digest), options)) {
    for (const event of events) take(event);
    const isFull = counts.tally.bytes >= STAGE_AT.tallyBytes || counts.events.length >= STAGE_AT.events;
    if (isFull || result.rows - staged >= STAGE_AT.rows) await stage();
  }
  await stage();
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
  for await (const events of readEvents(readBytes(file, { limit }), options)) last = events.at(-1) ?? last;
  return last;
}
