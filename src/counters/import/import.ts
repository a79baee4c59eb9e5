import { messageOf, PermanentError } from '../../base/errors.js';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { findLogFile, type LogFile } from '../../logs/log-file.js';
import { checkLogOptions } from '../../logs/options.js';
import { type Counters, findRing } from '../database/counters.js';
import { lockCounts } from '../database/revision.js';
import { loadWatchFilter } from '../database/watchlist.js';
import { RowWriter } from '../pages/table.js';
import { loadForgotten } from './forgotten.js';
import { History, type Import, saveImports } from './history.js';
import { findOverlap } from './overlap.js';
import { PendingCounts } from './pending.js';
import { type ImportedFile, type ImportOptions, type Reading, readFile } from './read-file.js';
import { retract } from './undo.js';

export type { ImportedFile, ImportOptions };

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
        'If it is that log, edited or cut, import just the rows that are new, or first take the original back with --undo. If it is a different log, use --force.',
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
