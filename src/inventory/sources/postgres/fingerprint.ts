import type pg from 'pg';
import { type Field, type FieldType, fieldsNamed } from '../../../report-format/fields.js';
import type { Region } from '../../job/regions.js';
import { ALL_TIME, type Cell, type CellChoice, type TimeSpan } from '../../job/source.js';
import { findKeyOrder } from './key-order.js';
import type { ObjectQuery } from './objects.js';
import { tryQuery } from './transaction.js';

/** Looking up a key costs about as much as sending this many rows. */
const ROWS_PER_LOOKUP = 10;
/** In the planner's units, the most that a lookup costs if an index serves it. */
const MOST_LOOKUP_COST = 100;

/**
 * Each value is hashed with the hash of those before it as the seed, so that moving a value to another row
 * or column changes the sum. A number goes into the seed, since hashint8 would first fold it to 32 bits.
 */
const MIX: Record<FieldType, (value: string, seed: string) => string> = {
  string: (value, seed) => `hashtextextended(coalesce(${value}, E'\\x01null') COLLATE "C", ${seed})`,
  boolean: (value, seed) => `hashint4extended(coalesce(${value}::int, 2), ${seed})`,
  int64: (value, seed) => `hashint4extended(0, ${seed} # coalesce(${value}, -1 << 31))`,
  timestamp: (value, seed) => `hashfloat8extended(coalesce(date_part('epoch', ${value}), 'NaN'), ${seed})`,
};

/**
 * Takes the fingerprints of a region in one scan. Returns a SELECT that has the rows of the cells which are then not
 * reused, unless all are.
 *
 * A new row may be an object that a reused file lists already. So that the search for repeats finds it, the SELECT
 * also has every other row with the key of a changed one. If those cannot be looked up cheaply, it has all rows.
 */
export async function selectChanged(
  client: pg.Client,
  query: ObjectQuery,
  region: Region,
  fields: Field[],
  { boundaries, choose }: CellChoice,
): Promise<string | undefined> {
  const time = query.fields.has('LastModifiedDate')
    ? query.values(fieldsNamed(['LastModifiedDate']))
    : 'NULL::timestamptz';
  const from = query.from(region);
  const hash = fields.reduce((seed, field) => MIX[field.type](query.values([field]), seed), '0');
  // Unable to guess the number of spans, the planner might sort every row.
  await client.query('SET LOCAL enable_sort = off');
  const { rows } = await client.query<{ span: number; rows: number; hash: string }>(`
    SELECT coalesce(width_bucket(${time}, '{${boundaries.map(spell)}}'::timestamptz[]), 0) AS span,
      count(*)::float8 AS rows, sum(${hash}) AS hash
    ${from} GROUP BY 1`);
  await client.query('SET LOCAL enable_sort TO DEFAULT');
  const edges = [ALL_TIME.from, ...boundaries, ALL_TIME.to];
  const cells = await choose(
    rows
      .sort((a, b) => a.span - b.span)
      .map(
        ({ span, ...fingerprint }) =>
          ({ from: edges[span], to: edges[span + 1], ...fingerprint }) as TimeSpan,
      ),
  );
  const changed = cells.filter(({ reused }) => !reused);
  if (changed.length === 0) return undefined;

  const everyRow = `SELECT ${query.values(fields)} ${from}`;
  const count = (some: Cell[]): number => some.reduce((sum, cell) => sum + cell.rows, 0);
  if (count(changed) * ROWS_PER_LOOKUP > count(cells)) return everyRow;

  const { collate } = await findKeyOrder(client, query);
  // USING has DISTINCT tell keys apart as the lookup's `=` does, which may not be their type's own way.
  // OFFSET keeps the planner from making another kind of join of it, on a poor guess at the number of keys.
  const rowsOfKeys = (keys: string): string => `
    SELECT found.*
    FROM (SELECT DISTINCT ${collate('key')} FROM (${keys}) AS keys (key) ORDER BY 1 USING <) AS changed (key),
    LATERAL (${everyRow} AND ${query.key} = ${collate('changed.key')} OFFSET 0) AS found`;
  const lookup = await costOf(client, rowsOfKeys(`SELECT (SELECT ${query.key} ${from} AND false) OFFSET 0`));
  // A planner that takes the whole region for a few rows would call even a scan of it cheap.
  if (lookup > Math.min(MOST_LOOKUP_COST, (await costOf(client, everyRow)) / ROWS_PER_LOOKUP))
    return everyRow;
  const inChanged = changed.map((cell) => inSpan(time, cell)).join(' OR ');
  return rowsOfKeys(`SELECT ${query.key} ${from} AND (${inChanged})`);
}

/** Infinite if the server refuses the SELECT, as it does where the key's type has no operators on the search path. */
async function costOf(client: pg.Client, select: string): Promise<number> {
  const rows = await tryQuery(client, `EXPLAIN (FORMAT JSON) ${select}`);
  return rows?.[0]?.['QUERY PLAN'][0].Plan['Total Cost'] ?? Infinity;
}

function inSpan(time: string, { from, to }: TimeSpan): string {
  const before = to === ALL_TIME.to ? 'true' : `${time} < '${spell(to)}'`;
  return from === ALL_TIME.from
    ? `${time} IS NULL OR ${before}`
    : `${time} >= '${spell(from)}' AND ${before}`;
}

function spell(seconds: number): string {
  return new Date(seconds * 1000).toISOString();
}
