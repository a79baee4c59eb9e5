import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { HASH_SPACE, type HashRange, mergeRanges, partitionRanges, WHOLE_BUCKET } from '../../job/regions.js';
import { subquery } from './layouts.js';
import { explain, type ObjectQuery } from './objects.js';
import { inBucket, type Placement } from './placement.js';
import { inSnapshot } from './transaction.js';

export interface Chunk {
  from: number;
  to: number;
  shard: number;
}

/** A store that rewrites its map in several steps gets this many looks, half a second apart. */
const LOOKS = 4;
/** In the planner's units, about what it costs to test one row's hash against many ranges. */
const HASH_TEST_COST = 0.02;
/** In the same units, a few seconds' work. */
const MOST_CHECK_COST = 100_000;

/** The bucket's chunks in order, which tile the hash space. */
export async function readChunkMap(placement: Placement, chunkMap: string): Promise<Chunk[]> {
  for (let look = 1; ; look++) {
    const { rows } = await inSnapshot(placement.main, (client) =>
      client.query<Chunk>(`
        SELECT hash_from::float8 AS from, hash_to::float8 AS to, shard_id::int AS shard
        FROM ${subquery(chunkMap)} WHERE ${inBucket(placement)} ORDER BY 1, 2`),
    );
    const flaw = findFlaw(rows);
    if (!flaw) return rows;
    if (look === LOOKS) {
      throw new PermanentError(
        `The chunk map of bucket "${placement.bucket.name}" has ${flaw}. ` +
          `Repair it, so that its chunks cover the hashes from 0 to ${HASH_SPACE} exactly once.`,
      );
    }
    await sleep(500);
  }
}

function findFlaw(chunks: Chunk[]): string | undefined {
  let next = 0;
  for (const { from, to } of chunks) {
    if (from > next) return `a gap from ${next} to ${from}`;
    if (from < 0 || to < from || to > HASH_SPACE) return `an impossible chunk from ${from} to ${to}`;
    if (from < next) return `an overlap from ${from} to ${Math.min(next, to)}`;
    next = to;
  }
  return next < HASH_SPACE ? `a gap from ${next} to ${HASH_SPACE}` : undefined;
}

/** A row whose hash is null or outside the hash space is in no chunk, so no group would read it. */
export async function checkHashes(client: pg.Client, query: ObjectQuery, label: string): Promise<void> {
  // Descending, nulls come first.
  const extremes = ['ASC', 'DESC'].map(
    (order) =>
      `(SELECT ${query.key}::text AS key, t.key_hash::numeric AS hash ${query.fromBucket} ORDER BY t.key_hash ${order} LIMIT 1)`,
  );
  const outside = `SELECT * FROM (${extremes.join(' UNION ALL ')}) AS extremes WHERE (hash >= 0 AND hash < ${HASH_SPACE}) IS NOT TRUE`;
  // Without the index, a large shard would take two scans.
  if ((await explain(client, outside))['Total Cost'] > MOST_CHECK_COST) return;
  const [row] = (await client.query(outside)).rows;
  if (!row) return;
  throw new PermanentError(
    `${label} gives the key ${JSON.stringify(row.key)} the key_hash ${row.hash}, which is in no chunk. ` +
      `Every hash must be from 0 to ${HASH_SPACE - 1}. For a signed one, select key_hash::int8 & ${HASH_SPACE - 1}.`,
  );
}

/** The hashes whose objects this shard has, all and only, in the client's snapshot, from the first of `near` to the last. */
export async function heldRanges(
  client: pg.Client,
  placement: Placement,
  near: HashRange[],
): Promise<HashRange[]> {
  if (!placement.layout.shardChunks) return [[0, HASH_SPACE]];
  const { rows } = await client.query<HashRange>({
    text: `
      SELECT hash_from::float8, hash_to::float8 FROM ${subquery(placement.layout.shardChunks)}
      WHERE ${inBucket(placement)} AND NOT moving AND hash_to > ${near[0]?.[0]} AND hash_from < ${near.at(-1)?.[1]}`,
    rowMode: 'array',
  });
  return mergeRanges(rows);
}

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
