// Builds a store in the sharded layout, for the demo, the tests and the benchmarks.
import pg from 'pg';
import { HASH_SPACE } from '../../src/inventory/job/regions.js';
import { ensureDatabase } from '../../src/local/postgres.js';
import { FIELDS } from '../../src/report-format/fields.js';

export interface ShardedStore {
  /** The meta database: what `--source` takes. */
  url: string;
  shardUrls: string[];
}

const SQL_TYPES = { string: 'text', boolean: 'boolean', int64: 'bigint', timestamp: 'timestamptz' };
const VALUE_COLUMNS = FIELDS.slice(2).map(
  ({ name, column, type }) => `${column} ${name === 'ObjectAccessControlList' ? 'jsonb' : SQL_TYPES[type]}`,
);

const META_SCHEMA = `
  CREATE SCHEMA s3meta;
  CREATE TABLE s3meta.buckets (id bigint PRIMARY KEY, name text UNIQUE, owner text);
  CREATE TABLE s3meta.shards (id int PRIMARY KEY, url text);
  CREATE TABLE s3meta.chunks (bucket_id bigint, hash_from bigint, hash_to bigint, shard_id int)`;

const SHARD_SCHEMA = `
  CREATE SCHEMA s3db;
  CREATE TABLE s3db.chunks (bucket_id bigint, hash_from bigint, hash_to bigint, moving boolean);
  CREATE TABLE s3db.objects (bucket_id bigint, key text COLLATE "C", key_hash bigint, ${VALUE_COLUMNS})`;

const SHARD_INDEXES = `
  CREATE INDEX IF NOT EXISTS by_key ON s3db.objects (bucket_id, key, version_id);
  CREATE INDEX IF NOT EXISTS by_hash ON s3db.objects (bucket_id, key_hash)`;

/** Runs SQL on a connection of its own, and gives the rows of the result. */
export async function sql(url: string, text: string, values?: unknown[]): Promise<pg.QueryResultRow[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty store whose databases, named after `name`, are spread over the given servers. */
export async function createStore(servers: string[], name: string, shards: number): Promise<ShardedStore> {
  const database = (index: number, suffix: string): Promise<string> =>
    ensureDatabase(servers[index % servers.length] as string, `${name}_${suffix}`);
  const store: ShardedStore = { url: await database(0, 'meta'), shardUrls: [] };
  await sql(store.url, META_SCHEMA);
  for (let id = 0; id < shards; id++) {
    const url = new URL(await database(id, `shard${id}`));
    store.shardUrls.push(url.href);
    await sql(url.href, SHARD_SCHEMA);
    if (id % servers.length === 0) Object.assign(url, { username: '', password: '' });
    await sql(store.url, 'INSERT INTO s3meta.shards VALUES ($1, $2)', [id, url.href]);
  }
  return store;
}

/** Adds an empty bucket whose equal chunks are dealt to the shards in turn, and returns its id. */
export async function addBucket(store: ShardedStore, name: string, chunks: number): Promise<number> {
  const [bucket] = await sql(
    store.url,
    "INSERT INTO s3meta.buckets SELECT count(*) + 1, $1, 'media-team' FROM s3meta.buckets RETURNING id::int",
    [name],
  );
  const shards = store.shardUrls.length;
  const bounds = `${bucket?.id}, c * ${HASH_SPACE} / ${chunks}, (c + 1) * ${HASH_SPACE} / ${chunks}`;
  const series = (first: number, step: number): string =>
    `generate_series(${first}::int8, ${chunks - 1}, ${step}) c`;
  await sql(store.url, `INSERT INTO s3meta.chunks SELECT ${bounds}, c % ${shards} FROM ${series(0, 1)}`);
  for (const [id, url] of store.shardUrls.entries()) {
    await sql(url, `INSERT INTO s3db.chunks SELECT ${bounds}, false FROM ${series(id, shards)}`);
  }
  return bucket?.id;
}

/**
 * Adds a bucket of made-up photos, logs and backups. They are written in time order and hashed at random,
 * so each chunk's rows lie all over the heap. `chunks` is a power of two, and a multiple of the shards.
 */
export async function addFilledBucket(
  store: ShardedStore,
  name: string,
  objects: number,
  chunks: number,
): Promise<number> {
  const bucket = await addBucket(store, name, chunks);
  const shards = store.shardUrls.length;
  const width = HASH_SPACE / chunks;
  const fill = (shard: number): string => `
    INSERT INTO s3db.objects (bucket_id, key, key_hash, is_latest, is_delete_marker, size, last_modified_date,
      e_tag, storage_class, is_multipart_uploaded, encryption_status, object_owner)
    SELECT ${bucket},
      CASE WHEN r % 10 < 6 THEN 'photos/user-' || r % 50021 || '/IMG_' || n || '.jpg'
           WHEN r % 10 < 9 THEN 'logs/' || to_char(written, 'YYYY/MM/DD') || '/web-' || r % 40 || '.' || n || '.log.gz'
           ELSE 'backups/' || to_char(written, 'YYYY-MM') || '/Daily copy (' || n || ').tar' END,
      ((r >> 8) % ${chunks / shards} * ${shards} + ${shard}) * ${width} + (r >> 24) % ${width},
      true, false, (r >> 16) % (1000 << (r % 17)::int), written, md5(n::text),
      CASE WHEN r % 13 = 0 THEN 'STANDARD_IA' ELSE 'STANDARD' END, r % 17 > 13, 'SSE-S3', 'media-team'
    FROM (
      SELECT n, hashint8extended(n, 0) & ~(1::int8 << 63) AS r,
        timestamptz '2023-01-01 00:00Z' + interval '1400 days' * (n::float8 / ${objects}) AS written
      FROM generate_series(${shard}::int8, ${objects - 1}, ${shards}) n OFFSET 0
    ) AS made_up`;
  await Promise.all(store.shardUrls.map((url, shard) => sql(url, fill(shard))));
  await indexShards(store);
  return bucket;
}

/** Indexes come after the first rows, which is much the quicker order. */
export async function indexShards(store: ShardedStore): Promise<void> {
  const finish = async (url: string): Promise<void> => {
    await sql(url, SHARD_INDEXES);
    await sql(url, 'VACUUM (ANALYZE, FREEZE) s3db.objects');
  };
  await Promise.all(store.shardUrls.map(finish));
}
