import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { HASH_SPACE, type HashRange, mergeRanges } from '../../job/regions.js';
import { subquery } from './layouts.js';
import { inBucket, type Store } from './store.js';
import { inSnapshot } from './transaction.js';

export interface Chunk {
  from: number;
  to: number;
  shard: number;
}

/** A store that rewrites its map in several steps gets this many looks, half a second apart. */
const LOOKS = 4;

/** The bucket's chunks in order, which tile the hash space. */
export async function readChunkMap(store: Store, chunkMap: string): Promise<Chunk[]> {
  for (let look = 1; ; look++) {
    const { rows } = await inSnapshot(store.main, (client) =>
      client.query<Chunk>(`
        SELECT hash_from::float8 AS from, hash_to::float8 AS to, shard_id::int AS shard
        FROM ${subquery(chunkMap)} WHERE ${inBucket(store)} ORDER BY 1, 2`),
    );
    const flaw = findFlaw(rows);
    if (!flaw) return rows;
    if (look === LOOKS) {
      throw new PermanentError(
        `The chunk map of bucket "${store.bucket.name}" has ${flaw}. ` +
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

/** The hashes whose objects this shard has, all and only, in the client's snapshot, from the first of `near` to the last. */
export async function heldRanges(client: pg.Client, store: Store, near: HashRange[]): Promise<HashRange[]> {
  if (!store.layout.shardChunks) return [[0, HASH_SPACE]];
  const { rows } = await client.query<HashRange>({
    text: `
      SELECT hash_from::float8, hash_to::float8 FROM ${subquery(store.layout.shardChunks)}
      WHERE ${inBucket(store)} AND NOT moving AND hash_to > ${near[0]?.[0]} AND hash_from < ${near.at(-1)?.[1]}`,
    rowMode: 'array',
  });
  return mergeRanges(rows);
}
