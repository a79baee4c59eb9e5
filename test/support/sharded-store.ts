import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';
import { createStore, type ShardedStore, sql } from './sharded-layout.js';

export { addBucket, addFilledBucket, indexShards, type ShardedStore, sql } from './sharded-layout.js';

/** An empty store in new databases of the shared PostgreSQL. */
export function createShardedStore(shards: number): Promise<ShardedStore> {
  return createStore([inject('servers').postgres], `store${randomBytes(6).toString('hex')}`, shards);
}

/** The keys of a bucket that is at rest, straight from its shards, sorted. */
export async function storedKeys(store: ShardedStore, bucket: number): Promise<string[]> {
  const query = 'SELECT key FROM s3db.objects WHERE bucket_id = $1';
  const shards = await Promise.all(store.shardUrls.map((url) => sql(url, query, [bucket])));
  return shards.flatMap((rows) => rows.map(({ key }) => key)).sort();
}
