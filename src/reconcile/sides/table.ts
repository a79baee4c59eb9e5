import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type pg from 'pg';
import { PermanentError } from '../../base/errors.js';
import {
  HASH_SPACE,
  type HashRange,
  mergeRanges,
  partitionRanges,
  WHOLE_BUCKET,
} from '../../inventory/job/regions.js';
import { type Chunk, heldRanges, readChunkMap } from '../../inventory/sources/postgres/chunks.js';
import { postgresSource } from '../../inventory/sources/postgres/index.js';
import { askShards } from '../../inventory/sources/postgres/inspect.js';
import {
  findPlacement,
  type Placement,
  type Shard,
  shardOf,
} from '../../inventory/sources/postgres/placement.js';
import { takeReaderSlot } from '../../inventory/sources/postgres/reader-slot.js';
import type { PostgresSourceSettings } from '../../inventory/sources/postgres/settings.js';
import { GRACE_SECONDS, inSnapshot } from '../../inventory/sources/postgres/transaction.js';
import { selectNaming } from './select-naming.js';
import type { Answer, Side } from './side.js';

/** Of the keys in one statement. Without an index each statement is a scan, so they should be few. */
const STATEMENT_CHARACTERS = 16_000_000;
const SHARDS_AT_ONCE = 4;
const SLOT_WAIT_MS = 10_000;
/** After this many, the activity fails and is tried again. */
const MOST_ROUNDS = 40;
const ROUND_PAUSE_MS = 500;

export async function isSupabase(settings: PostgresSourceSettings): Promise<boolean> {
  return (await findPlacement(settings, undefined)).layout.stored !== undefined;
}

/** The rows of one bucket in PostgreSQL or, without `bucket`, of all of Supabase's. */
export function tableSide(settings: PostgresSourceSettings, bucket: string | undefined): Side {
  async function place(): Promise<Placement> {
    const placement = await findPlacement(settings, bucket);
    const { stored, objects } = placement.layout;
    if (!stored && bucket === undefined)
      throw new PermanentError("Only Supabase's buckets can be reconciled all at once. Give --bucket.");
    return { ...placement, layout: { ...placement.layout, objects: stored ?? objects }, byStorageKey: true };
  }
  return {
    source: postgresSource(settings, place),
    folder: '',
    async inspect() {
      const placement = await place();
      const shards = new Set((await chunksOf(placement)).map(({ shard }) => shardOf(placement, shard)));
      const clocks = await askShards([...shards], (shard) =>
        inSnapshot(shard.primary, (client) => primaryTime(client, shard)),
      );
      const now = Math.min(...clocks.values());
      if (!placement.layout.stored) return { now, naming: 'table', prefix: '' };
      return { now, naming: 'supabase', prefix: bucket === undefined ? '' : `${placement.bucket.id}/` };
    },
    async ask(keys, signal) {
      const placement = await place();
      const answers: Answer[][] = [];
      // PostgreSQL's text cannot hold a NUL, so no row names such a key.
      for (const part of inStatements(keys.filter((key) => !key.includes('\0'))))
        answers.push(await askEveryChunk(placement, part, signal));
      return answers.flat();
    },
  };
}

/**
 * Only the store knows a key's hash, so every chunk is asked about every key. As in an inventory, a shard answers only
 * for the chunks that it holds in the snapshot of its answer, and the rest are sought again from a fresh map.
 */
async function askEveryChunk(placement: Placement, keys: string[], signal: AbortSignal): Promise<Answer[]> {
  let answers: Answer[] = [];
  let left = WHOLE_BUCKET.hashes;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const chunks = await chunksOf(placement);
    const askOne = (id: number): Promise<ShardAnswer> => {
      const own = chunks.filter(({ shard }) => shard === id).map(({ from, to }): HashRange => [from, to]);
      const { inside } = partitionRanges(left, mergeRanges(own));
      return askShard(placement, shardOf(placement, id), inside, keys, signal);
    };
    const replies = await pMap(new Set(chunks.map(({ shard }) => shard)), askOne, {
      concurrency: SHARDS_AT_ONCE,
    });
    answers = answers.concat(...replies.map(({ rows }) => rows));
    left = partitionRanges(left, mergeRanges(replies.flatMap(({ covered }) => covered))).outside;
    if (left.length === 0) return answers;
    await sleep(ROUND_PAUSE_MS, undefined, { signal });
  }
  throw new Error(
    `No database answered for the hashes ${left[0]?.join(' to ')}. Either their chunk is moving, or other jobs have all the readers.`,
  );
}

interface ShardAnswer {
  covered: HashRange[];
  rows: Answer[];
}

async function askShard(
  placement: Placement,
  shard: Shard,
  hashes: HashRange[],
  keys: string[],
  signal: AbortSignal,
): Promise<ShardAnswer> {
  const nothing = { covered: [], rows: [] };
  if (hashes.length === 0) return nothing;
  const { layout, readersPerShard, transactionSeconds: seconds } = placement;
  return inSnapshot(
    shard.primary,
    async (client) => {
      if (!(await takeReaderSlot(client, readersPerShard, Date.now() + SLOT_WAIT_MS))) return nothing;
      // After a failover, the same address may lead to a standby.
      await primaryTime(client, shard);
      const covered = partitionRanges(hashes, await heldRanges(client, placement, hashes)).inside;
      return covered.length === 0
        ? nothing
        : { covered, rows: await selectNaming(client, placement, covered, keys) };
    },
    {
      seconds,
      signal: AbortSignal.any([signal, AbortSignal.timeout((seconds + GRACE_SECONDS) * 1000)]),
      statements: `${layout.objects} ${layout.shardChunks}`,
    },
  );
}

/** The server's clock, in epoch milliseconds. Refuses a standby, where a row that is absent may only be late. */
async function primaryTime(client: pg.Client, { primary }: Shard): Promise<number> {
  const { rows } = await client.query('SELECT now(), pg_is_in_recovery() AS standby');
  if (!rows[0].standby) return rows[0].now.getTime();
  throw new PermanentError(
    `${primary.label} is a standby, which may lack the rows of live files. Give the primary as the source. ` +
      "To spare it most of the reading, name the standby in the source's `replicas`.",
  );
}

async function chunksOf(placement: Placement): Promise<Chunk[]> {
  const { chunkMap } = placement.layout;
  return chunkMap ? readChunkMap(placement, chunkMap) : [{ from: 0, to: HASH_SPACE, shard: 0 }];
}

function inStatements(keys: string[]): string[][] {
  const parts: string[][] = [];
  let room = 0;
  for (const key of keys) {
    if (room < key.length || parts.length === 0) {
      parts.push([]);
      room = STATEMENT_CHARACTERS;
    }
    parts.at(-1)?.push(key);
    room -= key.length;
  }
  return parts;
}
