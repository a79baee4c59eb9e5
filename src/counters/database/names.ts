// Facts name users and actions by number: at first by their place in a list of names, and once stored by their id.
import { numbersSql, textSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { listUsers, readTotals, TOTALS_SQL } from '../pages/action-pages.js';
import { DAY_SECONDS } from '../pages/facts.js';
import { ByteReader } from '../pages/numbers.js';
import { readBytes } from '../pages/table.js';
import { forgottenUntilSql } from './forgotten.js';
import { readImportedCounts } from './imported-counts.js';
import { readRevision } from './revision.js';
import { fromStored, toStored } from './stored-text.js';

export type NameTable = 'users' | 'actions';

/** The characters of a statement. A search may read the whole table, and so takes more names at once. */
const [FIND_LENGTH, INSERT_LENGTH] = [4 * 1024 * 1024, 384 * 1024];

export interface FoundNames {
  /** In the order of the names, with 0 for one that the table lacks. */
  ids: number[];
  /** For each forgotten user's place among the names, the epoch millisecond up to which the user is forgotten. */
  forgottenUntil: Map<number, number>;
}

export async function findNames(
  transaction: Transaction,
  table: NameTable,
  names: string[],
): Promise<FoundNames> {
  const found: FoundNames = { ids: names.map(() => 0), forgottenUntil: new Map() };
  const until = table === 'users' ? forgottenUntilSql('seen.name') : 'NULL::timestamptz';
  for (const select of inStatements(names, 0, FIND_LENGTH)) {
    const { rows } = await transaction.query(`
      SELECT json_agg(place) AS places, json_agg(coalesce(id, 0)) AS ids,
        json_agg(json_build_array(place, floor(extract(epoch FROM until) * 1000))) FILTER (WHERE until IS NOT NULL) AS untils
      FROM (
        SELECT place, id, ${until} AS until
        FROM (${select}) seen (place, name) LEFT JOIN ${table} known ON known.name = seen.name
        WHERE EXISTS (SELECT FROM ${table}) OR EXISTS (SELECT FROM forgotten)
        OFFSET 0
      ) names
      WHERE id IS NOT NULL OR until IS NOT NULL`);
    const { places, ids, untils } = rows[0];
    for (const [index, place] of (places ?? []).entries()) found.ids[place] = ids[index];
    for (const [place, time] of untils ?? []) found.forgottenUntil.set(place, time);
  }
  return found;
}

/**
 * Gives ids to the wanted names whose id is 0, and returns the statements that store them, to be run before the next
 * use of that table. Call `lockCounts` before `findNames`.
 */
export async function numberNames(
  transaction: Transaction,
  table: NameTable,
  names: string[],
  ids: number[],
  isWanted: (place: number) => boolean = () => true,
): Promise<string[]> {
  let lastId = (await readRevision(transaction))[table];
  const firstId = lastId + 1;
  const added = names.filter((_, place) => {
    if (ids[place] !== 0 || !isWanted(place)) return false;
    ids[place] = ++lastId;
    return true;
  });
  return Array.from(
    inStatements(added, firstId, INSERT_LENGTH),
    (select) => `INSERT INTO ${table} ${select}`,
  );
}

/** In stored text, U+FFFD comes only before a digit. Splitting at this is the quickest way into PostgreSQL. */
const SEPARATOR = '\ufffd,';

/** Selects the names, some at a time, each after its number. */
function* inStatements(names: string[], firstNumber: number, maxLength: number): Generator<string> {
  for (let from = 0, to = 0; from < names.length; from = to) {
    for (let length = 0; to < names.length && length < maxLength; to++)
      length += (names[to] as string).length + 3;
    const some = names.slice(from, to);
    // One look at them all is far quicker than one at each, and nearly all names are stored as they are.
    const joined = some.join();
    const stored = toStored(joined) === joined ? some : some.map(toStored);
    yield `SELECT generate_series(${firstNumber + from}, ${firstNumber + to - 1}),
      string_to_table(${textSql(stored.join(SEPARATOR))}, '${SEPARATOR}')`;
  }
}

export async function readNames(
  transaction: Transaction,
  table: NameTable,
  ids: number[],
): Promise<Map<number, string>> {
  if (ids.length === 0) return new Map();
  const { rows } = await transaction.query<[number, string]>({
    rowMode: 'array',
    text: `SELECT id, name FROM unnest(${numbersSql(ids, 'int')}) AS wanted (id) JOIN ${table} USING (id)`,
  });
  return new Map(rows.map(([id, name]) => [id, fromStored(name)]));
}

/** Deletes the names that have neither counts nor watched events left. Call `lockCounts` first. */
export async function dropUnusedNames(transaction: Transaction): Promise<void> {
  const last = await readRevision(transaction);
  const used = { users: Buffer.alloc(last.users + 1), actions: Buffer.alloc(last.actions + 1) };
  await readBytes(
    transaction,
    `SELECT ${TOTALS_SQL} FROM action_pages WHERE seconds = ${DAY_SECONDS}`,
    (bytes) => {
      for (const total of readTotals(new ByteReader(bytes)).totals) {
        used.actions[total.action] = 1;
        for (const user of listUsers(total)) used.users[user] = 1;
      }
    },
  );
  // Undoing an import brings back the half-written row that it took back.
  for await (const records of readImportedCounts(transaction, 'sign < 0'))
    for (const { facts } of records)
      for (const table of ['users', 'actions'] as const) for (const id of facts[table]) used[table][id] = 1;
  for (const table of ['users', 'actions'] as const)
    await transaction.query(
      `DELETE FROM ${table} WHERE get_byte(decode('${used[table].toString('base64')}', 'base64'), id) = 0
         AND NOT EXISTS (SELECT FROM watched_events WHERE ${table.slice(0, -1)}_id = ${table}.id)`,
    );
}
