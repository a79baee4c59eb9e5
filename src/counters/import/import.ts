import { isDeepStrictEqual } from 'node:util';
import { messageOf, PermanentError } from '../../base/errors.js';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { findLogFile, type LogFile, readBytes } from '../../logs/log-file.js';
import { checkLogOptions, nothingPassedOver, type PassedOver } from '../../logs/options.js';
import { type Counters, findRing } from '../database/counters.js';
import { lockCounts } from '../database/revision.js';
import { loadWatchFilter } from '../database/watchlist.js';
import type { CheckedEvent } from '../event.js';
import { RowWriter } from '../pages/table.js';
import { sliceOf } from '../slices.js';
import { type ReadOptions, readEvents } from './events.js';
import { loadForgotten } from './forgotten.js';
import { History, type Import, saveImports, unchanged } from './history.js';
import { findOverlap, RowHashes } from './overlap.js';
import { PendingCounts } from './pending.js';
import { retract } from './undo.js';

export interface ImportOptions extends ReadOptions {
  /** Count a file's rows even if an imported one has the same. */
  force?: boolean;
  /** Read and check everything, and store nothing. */
  dryRun?: boolean;
  /** `fraction` is 1 while the rows are being committed. */
  onProgress?(path: string, fraction: number): void;
}

export interface ImportedFile {
  file: string;
  /** The rows added now, and the sum of their counts. */
  rows: number;
  events: number;
  /** The rows that an earlier import had counted, and those of forgotten users. */
  skipped: number;
  /** Only where there are any: the skipped rows of forgotten users, and the details of rows that nobody watches. */
  forgotten?: number;
  detailsNotKept?: number;
  /** Only if some lines gave no row. */
  passedOver?: PassedOver;
}

/** One command's import of some files. */
interface Reading {
  options: ImportOptions;
  sliceSeconds: number;
  history: History;
  pending: PendingCounts;
  importedRows: RowWriter;
  isWatched(event: CheckedEvent): boolean;
  isForgotten(user: string, slice: number): boolean;
  /** The new imports, each with those that it begins with. */
  prefixes: Map<number, number[]>;
  /** Last rows of earlier imports that turn out to have been only half written, by the import that found out. */
  truncated: Map<number, CheckedEvent>;
}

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
    await transaction.query('SAVEPOINT start');
    for (;;) {
      const results = await PendingCounts.use((pending) =>
        readAndCommit(counters, transaction, pending, files, options),
      );
      if (!results || options.dryRun) await transaction.query('ROLLBACK TO start');
      if (results) return results;
    }
  });
}

/** Gives nothing if one of the files' users was forgotten while they were being read. */
async function readAndCommit(
  counters: Counters,
  transaction: Transaction,
  pending: PendingCounts,
  files: LogFile[],
  options: ImportOptions,
): Promise<ImportedFile[] | undefined> {
  const forgotten = await loadForgotten(transaction);
  const reading: Reading = {
    options,
    sliceSeconds: (await findRing(counters, transaction)).sliceSeconds,
    history: await History.load(transaction),
    pending,
    importedRows: new RowWriter(transaction, 'imported_rows (import_id, time, hashes)'),
    isWatched: await loadWatchFilter(transaction),
    isForgotten: forgotten.has,
    prefixes: new Map(),
    truncated: new Map(),
  };
  const results: ImportedFile[] = [];
  for (const file of files) {
    const result = await readFile(reading, file).catch((error) => {
      throw refusal(file.path, messageOf(error));
    });
    results.push(result);
  }
  await reading.importedRows.flush();
  await saveImports(
    transaction,
    Array.from(reading.prefixes.keys(), (id) => reading.history.imports.get(id) as Import),
  );
  const overlap = options.force ? undefined : await findOverlap(transaction, reading.prefixes);
  if (overlap)
    throw refusal(
      overlap.path,
      `It has the same time, user and action as the imported ${overlap.otherPath} in ${overlap.rows} of its rows, which would count twice. ` +
        'If it is that log, edited or cut, import just the rows that are new. If it is a different log, use --force.',
    );
  if (options.dryRun) return results;

  await lockCounts(transaction);
  const forgottenSince = await forgotten.since(transaction);
  if (forgottenSince.some((hash) => pending.users.hashes.includes(hash))) return undefined;
  await pending.commit(transaction);
  for (const [id, event] of reading.truncated) await retract(transaction, event, id);
  return results;
}

function refusal(path: string, reason: string): Error {
  return new PermanentError(`Nothing was imported. ${path}: ${reason}`);
}

async function readFile(reading: Reading, file: LogFile): Promise<ImportedFile> {
  const { history, pending, options, sliceSeconds } = reading;
  const { prefixes, ...fingerprint } = await history.recognize(file);
  const earlier = prefixes.at(-1) ?? { id: null, bytes: 0, rows: 0 };
  const result: ImportedFile = { file: file.path, rows: 0, events: 0, skipped: 0 };
  if (earlier.bytes === fingerprint.bytes) return { ...result, skipped: earlier.rows };

  const id = history.nextId;
  const lastImported = await lastEvent(file, earlier.bytes, options);
  const hashes = new RowHashes();

  function take(event: CheckedEvent): void {
    if (result.skipped + result.rows < earlier.rows) {
      const wasTruncated =
        result.skipped === earlier.rows - 1 && lastImported && !isDeepStrictEqual(event, lastImported);
      if (!wasTruncated) return void result.skipped++;
      reading.truncated.set(id, lastImported);
    }
    const { time, count, detail } = event;
    const slice = sliceOf(time, sliceSeconds);
    if (reading.isForgotten(event.user, slice)) {
      result.forgotten = (result.forgotten ?? 0) + 1;
      return void result.skipped++;
    }
    result.rows++;
    result.events += count;
    if (count === 0) return;
    const [user, action] = [pending.users.numberOf(event.user), pending.actions.numberOf(event.action)];
    hashes.add(time, pending.users.hashes[user] as number, pending.actions.hashes[action] as number);
    pending.cells.push(slice / 1000, action, user, count);
    if (reading.isWatched(event)) pending.events.push({ time, user, action, count, detail, importId: id });
    else if (detail !== undefined) result.detailsNotKept = (result.detailsNotKept ?? 0) + 1;
  }

  async function save(): Promise<void> {
    await pending.save(id);
    await hashes.save(reading.importedRows, id);
  }

  const onRead = (bytes: number): void => options.onProgress?.(file.path, bytes / file.size);
  const bytes = unchanged(readBytes(file, { onRead }), fingerprint.digest);
  const passedOver = nothingPassedOver();
  for await (const events of readEvents(bytes, options, passedOver)) {
    for (const event of events) take(event);
    if (pending.isFull) await save();
  }
  await save();
  if (passedOver.bad + passedOver.noRequest > 0) result.passedOver = passedOver;
  history.add({
    ...fingerprint,
    id,
    path: file.path,
    rows: result.skipped + result.rows,
    addedRows: result.rows,
    continues: earlier.rows > 0 ? earlier.id : null,
    span: hashes.span,
  });
  reading.prefixes.set(
    id,
    prefixes.map((prefix) => prefix.id),
  );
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
