// What jobs read: a sharded store and a partitioned table that are kept on the move, a bucket at rest in S3, and
// an app's table and bucket.
import { randomBytes } from 'node:crypto';
import { CreateBucketCommand, PutObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import type { SourceCatalog } from '../../src/inventory/sources/kinds.js';
import { FILES } from '../support/app.js';
import { startMover } from '../support/mover.js';
import { addFilledBucket, createStore, sql } from '../support/sharded-layout.js';
import type { Findings } from './findings.js';
import { createBusyApp } from './lists.js';
import { createPartitionedTable, PARTITIONED_OBJECTS } from './partitions.js';
import { type Servers, throughProxy } from './servers.js';

export const STORE_OBJECTS = 12_000;
export const READERS_PER_SHARD = 2;
export const TRANSACTION_SECONDS = 5;
/** A job plans again for each chunk that has moved. Any faster, and a slow job would do little else. */
const MOVER_STEP_MS = 120;
const LISTED_OBJECTS = 120;

export type Sources = Awaited<ReturnType<typeof createSources>>;

/** What a report of a source must hold: each object's size by its key, but for the keys that were `touched`. */
export interface Truth {
  sizes: Map<string, string>;
  touched: Set<string>;
}

export async function createSources({ shardsA, shardsB }: Servers, s3: S3Client) {
  // Workers get a role that cannot write, so any attempt to would fail their job.
  const reader = { username: 'reader', password: randomBytes(12).toString('hex') };
  const createReader = `CREATE ROLE reader LOGIN PASSWORD '${reader.password}' IN ROLE pg_read_all_data`;
  for (const { direct } of [shardsA, shardsB]) await sql(direct.url, createReader);

  async function createMedia() {
    const hosts = [shardsA, shardsB, shardsA];
    const store = await createStore([shardsA.direct.url, shardsB.direct.url], 'store', hosts.length);
    const bucket = await addFilledBucket(store, 'media', STORE_OBJECTS, 48);
    for (const [id, host] of hosts.entries()) {
      const url = throughProxy(store.shardUrls[id] as string, host, reader);
      await sql(store.url, 'UPDATE s3meta.shards SET url = $1 WHERE id = $2', [url, id]);
    }
    return { store, bucket };
  }

  const [{ store, bucket }, partitioned, listed, app] = await Promise.all([
    createMedia(),
    createPartitionedTable(shardsB.direct.url),
    createListedBucket(s3),
    createBusyApp(shardsB.direct.url, s3),
  ]);
  const limits = { readersPerShard: READERS_PER_SHARD, transactionSeconds: TRANSACTION_SECONDS };
  const settings: SourceCatalog = {
    app: { url: throughProxy(app.url, shardsB, reader), objects: FILES, ...limits },
    media: { url: throughProxy(store.url, shardsA, reader), ...limits },
    partitioned: { url: throughProxy(partitioned, shardsB, reader), objects: PARTITIONED_OBJECTS, ...limits },
    listed: { url: 's3://listed', pageSize: 10, requestsPerSecond: 5, turnSeconds: 2 },
  };
  return { store, bucket, partitioned, listed, app, settings, password: reader.password };
}

async function createListedBucket(s3: S3Client) {
  const listed: Truth = { sizes: new Map(), touched: new Set() };
  await s3.send(new CreateBucketCommand({ Bucket: 'listed' }));
  const upload = async (size: number) => {
    const Key = `folder ${size % 7}/é-${size}`;
    await s3.send(new PutObjectCommand({ Bucket: 'listed', Key, Body: Buffer.alloc(size) }));
    listed.sizes.set(Key, String(size));
  };
  await pMap(Array(LISTED_OBJECTS).keys(), upload, { concurrency: 4 });
  return listed;
}

/** By a plain SELECT, on databases that are at rest. */
export async function readTruth(urls: string[], table: string): Promise<Truth> {
  const rows = await Promise.all(urls.map((url) => sql(url, `SELECT key, size FROM ${table}`)));
  return { sizes: new Map(rows.flat().map(({ key, size }) => [key, size ?? ''])), touched: new Set() };
}

export type BusyStore = Awaited<ReturnType<typeof keepStoreBusy>>;

/** Reads the truth from the shards while they are at rest, and then sets them moving. */
export async function keepStoreBusy({ store, bucket }: Sources, nextSeed: () => number, findings: Findings) {
  const truth = await readTruth(store.shardUrls, 's3db.objects');
  let mover: Awaited<ReturnType<typeof startMover>> | undefined;

  async function resume() {
    mover = await startMover(store, bucket, nextSeed(), MOVER_STEP_MS);
  }
  await resume();
  return {
    /** Complete once the store is paused. */
    truth,
    resume,
    /** The mover is no part of what is tested, and would not survive a shard's crash. */
    async pause() {
      if (!mover) return;
      await mover.stop();
      for (const key of mover.touched) truth.touched.add(key);
      findings.count('chunks moved', mover.counts.moves);
      findings.count('chunks split', mover.counts.splits);
      findings.count('tables rewritten', mover.counts.rewrites);
      mover = undefined;
    },
  };
}
