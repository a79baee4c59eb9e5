import { numbersSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { ACTION_PAGES, ROLLUPS } from './action-pages.js';
import { type Count, DAY_SECONDS, FactList, type Facts, periodStart } from './facts.js';
import { mergeFacts, sortFacts, splitFacts } from './sort.js';
import { type PageTable, RowWriter, readBytes } from './table.js';
import { BUCKETS, USER_PAGES } from './user-pages.js';

/** How many facts to gather for one call of `addFacts`. More take more memory, and fewer rewrite pages more often. */
export const FACTS_AT_ONCE = 500_000;
const PAGES_AT_ONCE = 128;

/** Sorted facts for one part of a table and one period. No page reaches beyond that. */
interface Run {
  part: number;
  since: number;
  until: number;
  facts: Facts;
}

/** What to add to one page, which is named by its ctid. Without one, the run has no page yet. */
interface Change {
  part: number;
  page?: string;
  facts: Facts;
}

/**
 * Adds facts, in any order, to every table of counts. A negative count takes away. This is the only code that
 * changes counts, but for retention. Call `lockCounts` first.
 */
export function addFacts(transaction: Transaction, facts: Facts): Promise<void> {
  return addLaidOut(transaction, layOut(facts));
}

/** The half of `addFacts` that needs no database. */
export function layOut(added: Facts): [PageTable, Run[]][] {
  let facts = sortFacts(added);
  const { times, users } = facts;
  const dayAndBucket = (at: number): number =>
    Math.floor((times[at] as number) / DAY_SECONDS) * BUCKETS + ((users[at] as number) % BUCKETS);
  const bucketRuns = splitFacts(facts, dayAndBucket).map(([key, some]) => {
    const since = Math.floor(key / BUCKETS) * DAY_SECONDS;
    return { part: key % BUCKETS, since, until: since + DAY_SECONDS, facts: some };
  });
  const periodRuns: Run[] = [];
  for (const seconds of [0, ...ROLLUPS].sort((a, b) => a - b)) {
    if (seconds > 0) facts = sortFacts(facts.map('times', (time) => periodStart(time, seconds)));
    for (let from = 0, to = 0; from < facts.length; from = to) {
      const since = facts.times[from] as number;
      while (to < facts.length && facts.times[to] === since) to++;
      periodRuns.push({ part: seconds, since, until: since + 1, facts: facts.slice(from, to) });
    }
  }
  return [
    [USER_PAGES, bucketRuns],
    [ACTION_PAGES, periodRuns],
  ];
}

export async function addLaidOut(transaction: Transaction, tables: [PageTable, Run[]][]): Promise<void> {
  for (const [table, runs] of tables) await addRuns(transaction, table, runs);
}

/** Rewrites the pages that the facts fall into, and cuts those that grow too large. */
async function addRuns(transaction: Transaction, table: PageTable, runs: Run[]): Promise<void> {
  const changes = await findPages(transaction, table, runs);
  const writer = new RowWriter(transaction, table.name);
  for (let from = 0; from < changes.length; from += PAGES_AT_ONCE) {
    const some = changes.slice(from, from + PAGES_AT_ONCE);
    const pages = some.flatMap(({ page }) => page ?? []);
    if (pages.length > 0) await writer.flush();
    const stored = await takePages(transaction, table, pages);
    for (const { part, page, facts } of some) {
      const merged = page ? mergeFacts(stored.shift() as Facts, facts) : onlyPositive(facts);
      const size = Math.ceil(merged.length / Math.ceil(merged.length / table.maxFacts));
      for (let at = 0; at < merged.length; at += size) {
        const key = `${part}, '${new Date((merged.times[at] as number) * 1000).toISOString()}', ${merged.actions[at]}, ${merged.users[at]}`;
        await writer.add(`${key}, ${table.encode(merged.slice(at, at + size), part)}`);
      }
    }
  }
  await writer.flush();
}

function onlyPositive(facts: Facts): Facts {
  const isPositive = (at: number): boolean => (facts.counts[at] as Count) > 0;
  for (let at = 0; at < facts.length; at++) if (!isPositive(at)) return facts.filter(isPositive);
  return facts;
}

/** A fact belongs to the last page that does not begin after it, or else to the first. */
async function findPages(transaction: Transaction, table: PageTable, runs: Run[]): Promise<Change[]> {
  const column = (name: 'part' | 'since' | 'until'): string =>
    numbersSql(
      runs.map((run) => run[name]),
      'bigint',
    );
  // OFFSET keeps the planner to one index scan a run.
  const { rows } = await transaction.query<[number, string, number, number, number]>({
    rowMode: 'array',
    text: `
      SELECT number::int - 1, page::text, date_part('epoch', time), action_id, user_id
      FROM unnest(${column('part')}, ${column('since')}, ${column('until')}) WITH ORDINALITY AS run (part, since, until, number),
        LATERAL (
          SELECT ctid AS page, time, action_id, user_id FROM ${table.name}
          WHERE ${table.part} = run.part AND time >= to_timestamp(since) AND time < to_timestamp(until) OFFSET 0
        ) pages
      ORDER BY number, time, action_id, user_id`,
  });
  const list = new FactList(rows.length);
  for (const [, , time, action, user] of rows) list.push(time, action, user, 0);
  const firstFacts = list.facts();

  const changes: Change[] = [];
  let row = 0;
  for (const [number, { part, facts }] of runs.entries()) {
    if (rows[row]?.[0] !== number) changes.push({ part, facts });
    for (let from = 0, to = 0; rows[row]?.[0] === number; row++, from = to) {
      const isLast = rows[row + 1]?.[0] !== number;
      while (to < facts.length && (isLast || facts.compare(to, firstFacts, row + 1) < 0)) to++;
      if (to > from) changes.push({ part, page: rows[row]?.[1], facts: facts.slice(from, to) });
    }
  }
  return changes;
}

/** Deletes the pages, and gives their facts in the same order. */
async function takePages(transaction: Transaction, table: PageTable, pages: string[]): Promise<Facts[]> {
  if (pages.length === 0) return [];
  const ids = `'{${pages.map((page) => `"${page}"`)}}'::tid[]`;
  const taken: Facts[] = [];
  await readBytes(
    transaction,
    `WITH taken AS (DELETE FROM ${table.name} WHERE ctid = ANY (${ids}) RETURNING ctid AS page, *)
     SELECT ${table.bytesSql} FROM taken ORDER BY array_position(${ids}, page)`,
    (bytes) => taken.push(table.decode(bytes)),
  );
  return taken;
}
