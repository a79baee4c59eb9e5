import type pg from 'pg';
import { type HashRange, partitionRanges, WHOLE_BUCKET } from '../../job/regions.js';
import { explain, type ObjectQuery } from './objects.js';

/** In the planner's units, about what it costs to test one row's hash against many ranges. */
const HASH_TEST_COST = 0.02;

/**
 * The simplest ranges that select the same rows as `wanted` in the client's snapshot. A group is often all
 * that its shard has. Then one look in the index between each two chunks spares the shard a test of every
 * row, which is about a tenth of its work.
 */
export async function simplestHashes(
  client: pg.Client,
  query: ObjectQuery,
  wanted: HashRange[],
  rows: number,
): Promise<HashRange[]> {
  const gaps = partitionRanges(WHOLE_BUCKET.hashes, wanted).outside;
  if (gaps.length <= 2) return wanted;
  const [starts, ends] = [0, 1].map((side) => `'{${gaps.map((gap) => gap[side])}}'::int8[]`);
  const strays = `
    SELECT FROM unnest(${starts}, ${ends}) AS gap (first, next), LATERAL (
      SELECT ${query.fromBucket} AND t.key_hash >= gap.first AND t.key_hash < gap.next ORDER BY t.key_hash LIMIT 1
    ) AS stray`;
  // Without the index, each look would be a scan.
  if ((await explain(client, strays))['Total Cost'] > rows * HASH_TEST_COST) return wanted;
  return (await client.query(`${strays} LIMIT 1`)).rowCount === 0 ? WHOLE_BUCKET.hashes : wanted;
}
