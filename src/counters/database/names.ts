// Cells name users and actions by number: at first by their place in a list of names, and once stored by their id.
import { numbersSql, textsSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { listUsers, readTotals, TOTALS_SQL } from '../pages/action-pages.js';
import { DAY_SECONDS } from '../pages/cells.js';
import { ByteReader } from '../pages/numbers.js';
import { readBytes } from '../pages/table.js';
import { forgottenUntilSql } from './forgotten.js';
import { readRevision } from './revision.js';
import { fromStored, toStored } from './stored-text.js';

export type NameTable = 'users' | 'actions';

/** Numbers names from 0, in the order in which they are met. */
export class NameList {
  readonly names: string[] = [];
  readonly #numbers = new Map<string, number>();

  find(name: string): number | undefined {
    return this.#numbers.get(name);
  }

  add(name: string): number {
    this.#numbers.set(name, this.names.length);
    return this.names.push(name) - 1;
  }

  numberOf(name: string): number {
    return this.#numbers.get(name) ?? this.add(name);
  }
}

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
  // With stale statistics, a merge join would sort the table by name.
  if (names.length > 1) await transaction.query('SET LOCAL enable_mergejoin = off');
  for (const [from, some] of inStatements(names)) {
    const { rows } = await transaction.query(`
      SELECT json_agg(place) AS places, json_agg(coalesce(id, 0)) AS ids,
        json_agg(json_build_array(place, floor(extract(epoch FROM until) * 1000))) FILTER (WHERE until IS NOT NULL) AS untils
      FROM (
        SELECT ${from} + place - 1 AS place, id, ${until} AS until
        FROM unnest(${some}) WITH ORDINALITY AS seen (name, place) LEFT JOIN ${table} known ON known.name = seen.name
        OFFSET 0
      ) names
      WHERE id IS NOT NULL OR until IS NOT NULL`);
    const { places, ids, untils } = rows[0];
    for (const [index, place] of (places ?? []).entries()) found.ids[place] = ids[index];
    for (const [place, time] of untils ?? []) found.forgottenUntil.set(place, time);
  }
  return found;
}

/** Stores the wanted names whose id is 0, and fills their ids in. Call `lockCounts` before `findNames`. */
export async function addNames(
  transaction: Transaction,
  table: NameTable,
  names: string[],
  ids: number[],
  isWanted: (place: number) => boolean = () => true,
): Promise<void> {
  const places = [...ids.keys()].filter((place) => ids[place] === 0 && isWanted(place));
  for (const [from, some] of inStatements(places.map((place) => names[place] as string))) {
    const { rows } = await transaction.query<{ added: number[] }>(`
      WITH added AS (INSERT INTO ${table} (name) SELECT unnest(${some}) RETURNING id)
      SELECT json_agg(id) AS added FROM added`);
    for (const [index, id] of (rows[0]?.added ?? []).entries()) ids[places[from + index] as number] = id;
  }
}

const STATEMENT_LENGTH = 2 * 1024 * 1024;

/** The names as SQL arrays, each with the place of its first. */
function* inStatements(names: string[]): Generator<[from: number, sql: string]> {
  for (let from = 0, to = 0; from < names.length; from = to) {
    for (let length = 0; to < names.length && length < STATEMENT_LENGTH; to++)
      length += (names[to] as string).length + 3;
    yield [from, textsSql(names.slice(from, to).map(toStored))];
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

/** Deletes the names that have no counts left. A watched event is counted too. Call `lockCounts` first. */
export async function dropUnusedNames(transaction: Transaction): Promise<void> {
  const last = await readRevision(transaction);
  const used = { users: Buffer.alloc(last.users + 1), actions: Buffer.alloc(last.actions + 1) };
  await readBytes(
    transaction,
    `SELECT ${TOTALS_SQL} FROM action_pages WHERE seconds = ${DAY_SECONDS}`,
    (bytes) => {
      for (const { action, users } of readTotals(new ByteReader(bytes)).totals) {
        used.actions[action] = 1;
        for (const user of listUsers(users)) used.users[user] = 1;
      }
    },
  );
  for (const table of ['users', 'actions'] as const)
    await transaction.query(
      `DELETE FROM ${table} WHERE get_byte(decode('${used[table].toString('base64')}', 'base64'), id) = 0`,
    );
}
