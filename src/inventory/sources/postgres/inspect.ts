import pMap from 'p-map';
import { messageOf, PermanentError } from '../../../base/errors.js';
import { fieldsNamed } from '../../../report-format/fields.js';
import type { Job } from '../../job/job.js';
import { type BucketFacts, ShardsDownError } from '../../job/source.js';
import { checkHashes, heldRanges, readChunkMap } from './chunks.js';
import { plannedRows } from './group-size.js';
import { findKeyOrder } from './key-order.js';
import { subquery } from './layouts.js';
import { objectQuery } from './objects.js';
import { type Placement, type Shard, shardOf } from './placement.js';
import { notStandbyError, primaryPosition, readsAsOf } from './replica.js';
import { inSnapshot } from './transaction.js';

const SHARDS_AT_ONCE = 8;

/**
 * Asks each shard something that a job can do without. A shard that is down is left out, since its groups
 * will wait for it, unless all are down. A lasting failure on any shard is thrown.
 */
export async function askShards<T>(
  shards: Shard[],
  ask: (shard: Shard) => Promise<T>,
): Promise<Map<number, T>> {
  const answers = new Map<number, T>();
  const failures: unknown[] = [];
  const askOne = async (shard: Shard): Promise<void> => {
    try {
      answers.set(shard.id, await ask(shard));
    } catch (error) {
      if (error instanceof PermanentError) throw error;
      failures.push(error);
    }
  };
  await pMap(shards, askOne, { concurrency: SHARDS_AT_ONCE });
  if (answers.size === 0) throw new ShardsDownError(messageOf(failures[0]));
  return answers;
}

/** The shards that the chunk map names for the bucket. */
export async function bucketShards(placement: Placement): Promise<Shard[]> {
  const chunks = placement.layout.chunkMap
    ? await readChunkMap(placement, placement.layout.chunkMap)
    : [{ shard: 0 }];
  return [...new Set(chunks.map(({ shard }) => shard))].map((id) => shardOf(placement, id));
}

export interface Inspection {
  facts: BucketFacts;
  /** By id, the estimated rows of each shard that answered. */
  shardRows: Map<number, number>;
}

/** With `quick`, one shard stands for all. */
export async function inspectBucket(placement: Placement, job: Job, quick = false): Promise<Inspection> {
  const shards = (await bucketShards(placement)).slice(0, quick ? 1 : undefined);
  const answers = await askShards(shards, (shard) => inspectShard(placement, shard, job));
  const [first] = answers.values();
  // Any shard may come to hold a chunk while the job runs.
  const replicated = (quick ? shards : [...placement.shards.values()]).filter(
    ({ primary, reader }) => primary !== reader,
  );
  const positions = await pMap(replicated, async (shard) => [shard.id, await primaryPosition(shard)], {
    concurrency: SHARDS_AT_ONCE,
  });
  const facts = {
    fields: first?.fields ?? [],
    keyOrder: first?.keyOrder,
    owner: placement.bucket.owner,
    readersPerShard: placement.readersPerShard,
    positions: Object.fromEntries(positions),
    asOf: [...answers.values()].flatMap(({ asOf }) => asOf ?? []).sort()[0],
  };
  return { facts, shardRows: new Map([...answers].map(([id, { rows }]) => [id, rows])) };
}

/** Tries the statements that a reader will run, without reading. */
function inspectShard(
  placement: Placement,
  shard: Shard,
  job: Job,
): Promise<Pick<BucketFacts, 'fields' | 'keyOrder' | 'asOf'> & { rows: number }> {
  return inSnapshot(
    shard.reader,
    async (client) => {
      const query = await objectQuery(client, placement, job);
      const fields = fieldsNamed([...query.fields.keys()]).filter(({ name }) => name !== 'Bucket');
      await client.query(`SELECT ${query.values(fields)} ${query.from()} LIMIT 0`);
      await heldRanges(client, placement, [[0, 1]]);
      if (placement.layout.shards) await checkHashes(client, query, shard.reader.label);
      const keyOrder = (await findKeyOrder(client, query)).name;

      const bucket = query.fields.get('Bucket');
      if (bucket && !placement.layout.buckets) {
        const from = subquery(placement.layout.objects);
        const { rowCount } = await client.query(`SELECT FROM ${from} WHERE ${bucket}::text = $1 LIMIT 1`, [
          job.bucket,
        ]);
        if (!rowCount)
          throw new PermanentError(`The source has no object in a bucket "${job.bucket}". Check the name.`);
      }
      const asOf = await readsAsOf(client);
      const isReplica = shard.reader !== shard.primary;
      if (isReplica && !asOf) throw notStandbyError(shard);
      return {
        fields: fields.slice(1).map(({ name }) => name),
        keyOrder,
        asOf: isReplica ? undefined : asOf,
        rows: await plannedRows(client, query),
      };
    },
    { unproven: true },
  );
}
