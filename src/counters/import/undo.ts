import { resolve } from 'node:path';
import { PermanentError } from '../../base/errors.js';
import { numbersSql } from '../../database/literals.js';
import { lock, type Transaction, transact } from '../../database/pool.js';
import { findLogFile, type LogFile } from '../../logs/log-file.js';
import type { Counters } from '../database/counters.js';
import { readImportedCounts, saveImportedCounts } from '../database/imported-counts.js';
import { dropUnusedNames, findNames } from '../database/names.js';
import { lockCounts } from '../database/revision.js';
import type { CheckedEvent } from '../event.js';
import { addFacts } from '../pages/add.js';
import { DAY_SECONDS, FactList, periodStart } from '../pages/facts.js';
import { factsOfUser } from '../pages/user-pages.js';
import { History, type Import } from './history.js';

export interface UndoneFile {
  file: string;
  /** The rows that its imports had added, and the sum of those of their counts that were still there. */
  rows: number;
  events: number;
}

/** Takes back what importing these files added, for all of them or none. They can then be imported again. */
export async function undoImports(
  counters: Counters,
  paths: string[],
  { dryRun = false } = {},
): Promise<UndoneFile[]> {
  const files = await Promise.all(paths.map((path) => findLogFile(path)));
  return transact(counters.pool, 'write', async (transaction) => {
    await transaction.query('SET LOCAL idle_in_transaction_session_timeout = 3600000');
    await lock(transaction, 'imports');
    const history = await History.load(transaction);
    const results = files.map(({ path }) => ({ file: path, rows: 0, events: 0 }));
    const given = new Set(files.map(({ path }) => resolve(path)));
    const resultOf = new Map<number, UndoneFile>();
    for (const [index, file] of files.entries()) {
      const result = results[index] as UndoneFile;
      for (const { id, addedRows } of await importsOf(history, file, given)) {
        if (addedRows === null)
          throw refusal(
            `${file.path} was imported by Stocktake 0.1.0, which kept no record of what it added.`,
          );
        if (resultOf.has(id)) continue;
        resultOf.set(id, result);
        result.rows += addedRows;
      }
    }
    for (const { id, path, continues } of history.imports.values()) {
      const earlier = continues && !resultOf.has(id) && resultOf.get(continues);
      if (earlier)
        throw refusal(`${earlier.file} was imported again when it had grown, as ${path}. Undo that too.`);
    }

    const ids = numbersSql([...resultOf.keys()], 'int');
    if (!dryRun) await lockCounts(transaction);
    for await (const records of readImportedCounts(transaction, `import_id = ANY (${ids})`)) {
      const taken = new FactList();
      for (const { importId, sign, facts } of records) {
        (resultOf.get(importId) as UndoneFile).events += sign * Number(facts.total());
        taken.pushAll(sign > 0 ? facts.negated() : facts);
      }
      if (!dryRun) await addFacts(transaction, taken.facts());
    }
    if (dryRun || resultOf.size === 0) return results;
    for (const table of ['imported_counts', 'imported_rows', 'watched_events'])
      await transaction.query(`DELETE FROM ${table} WHERE import_id = ANY (${ids})`);
    await transaction.query(`DELETE FROM imports WHERE id = ANY (${ids})`);
    await dropUnusedNames(transaction);
    return results;
  });
}

function refusal(reason: string): Error {
  return new PermanentError(`Nothing was undone. ${reason}`);
}

/**
 * The import of these very bytes, and those of the same file while it was shorter. A log that has been rotated since
 * was then under another of the `given` names.
 */
async function importsOf(history: History, file: LogFile, given: Set<string>): Promise<Import[]> {
  const { prefixes, bytes } = await history.recognize(file);
  const whole = prefixes.find((prefix) => prefix.bytes === bytes);
  const path = resolve(whole?.path ?? file.path);
  return prefixes.filter((prefix) => resolve(prefix.path) === path || given.has(resolve(prefix.path)));
}

/** Takes back one event of an earlier import, on behalf of the import `importId`. Call `lockCounts` first. */
export async function retract(
  transaction: Transaction,
  event: CheckedEvent,
  importId: number,
): Promise<void> {
  const [user = 0] = (await findNames(transaction, 'users', [event.user])).ids;
  const [action] = (await findNames(transaction, 'actions', [event.action])).ids;
  // The slices may have had another length then, so its own is the last that had begun.
  const second = Math.floor(event.time / 1000);
  const found = await factsOfUser(transaction, user, [second - DAY_SECONDS, second + 1]);
  const at = found.actions.lastIndexOf(action ?? 0);
  if (at < 0 || (found.counts[at] as number) < event.count) return;
  const list = new FactList();
  list.pushFrom(found, at, event.count);
  const facts = list.facts();
  await addFacts(transaction, facts.negated());
  await saveImportedCounts(transaction, [
    { importId, day: periodStart(facts.times[0] as number, DAY_SECONDS), sign: -1, facts },
  ]);
  await transaction.query(
    `DELETE FROM watched_events WHERE (time, id) = (
       SELECT time, id FROM watched_events WHERE (time, user_id, action_id, count) = ($1, $2, $3, $4) ORDER BY id LIMIT 1)`,
    [new Date(event.time), user, action, event.count],
  );
}
