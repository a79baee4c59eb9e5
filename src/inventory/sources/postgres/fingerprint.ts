import pg from 'pg';
import type { Field, FieldType } from '../../../report-format/fields.js';
import { mergeRanges, type Region } from '../../job/regions.js';
import type { CellChoice, CellPart } from '../../job/source.js';
import { inKeys, type ObjectQuery } from './objects.js';

/** Up to this many runs of changed cells are spelled out as key ranges, so that an index can serve each. */
const SPELLED_RUNS = 16;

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
 * Takes the fingerprint of each cell in a region, in one scan. Returns a SELECT of the rows in the cells that
 * are then chosen, unless there are none.
 */
export async function selectChanged(
  client: pg.Client,
  query: ObjectQuery,
  region: Region,
  fields: Field[],
  { boundaries, choose }: CellChoice,
): Promise<string | undefined> {
  // Only the boundaries within the region need be searched for each row.
  const cellOfKey = async (key: string): Promise<number> => {
    const text = `SELECT count(*)::int AS cell FROM unnest(${query.keyArray(boundaries)}) AS key WHERE key <= ${pg.escapeLiteral(key)}`;
    return (await client.query(text)).rows[0].cell;
  };
  const { from, to } = region.keys;
  const first = from === null ? 0 : await cellOfKey(from);
  const cell = searchCells(
    query.key,
    boundaries,
    first,
    to === null ? boundaries.length : await cellOfKey(to),
  );

  const hash = fields.reduce((seed, field) => MIX[field.type](query.values([field]), seed), '0');
  // Unable to guess the number of cells, the planner might sort every row.
  await client.query('SET LOCAL enable_sort = off');
  const { rows } = await client.query<CellPart>(`
    SELECT ${cell}::int AS cell, count(*)::float8 AS rows, count(*) || ':' || sum(${hash}) AS fingerprint
    ${query.from(region)} GROUP BY 1`);
  const chosen = await choose(rows);
  if (chosen.length === 0) return undefined;

  const runs = mergeRanges(chosen.map((each) => [each, each + 1]));
  const ranges = runs.map(([start, end]) =>
    inKeys(query.key, { from: boundaries[start - 1] ?? null, to: boundaries[end - 1] ?? null }),
  );
  const inChosen = runs.length <= SPELLED_RUNS ? ranges.join(' OR ') : `${cell} = ANY ('{${chosen}}')`;
  return `SELECT ${query.values(fields)}, ${cell} ${query.from(region)} AND (${chosen.length === rows.length || inChosen})`;
}

/** A binary search as an expression. For text it takes half the time of width_bucket, which steps through its array. */
function searchCells(key: string, boundaries: string[], first: number, last: number): string {
  if (first >= last) return `${first}`;
  const middle = Math.floor((first + last) / 2);
  const below = inKeys(key, { from: null, to: boundaries[middle] ?? null });
  const [lower, upper] = [
    searchCells(key, boundaries, first, middle),
    searchCells(key, boundaries, middle + 1, last),
  ];
  return `CASE WHEN ${below} THEN ${lower} ELSE ${upper} END`;
}
