import pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { findLayout, type Layout, subquery } from './layouts.js';
import { mainServer, relatedServer, type Server } from './server.js';
import type { PostgresSourceSettings } from './settings.js';
import { inSnapshot } from './transaction.js';

const DEFAULT_READERS_PER_SHARD = 4;
export const DEFAULT_TRANSACTION_SECONDS = 300;

export interface Shard {
  id: number;
  primary: Server;
  /** The replica, if it has one; else the primary. */
  reader: Server;
}

/** What the main database says of one bucket and where its objects are. */
export interface Placement {
  main: Server;
  layout: Layout;
  bucket: { name: string; id?: string; owner?: string };
  /** Without shards, the main database is shard 0. */
  shards: Map<number, Shard>;
  transactionSeconds: number;
  readersPerShard: number;
  /** For a reconciliation: a row gives the key of the object that it names, and one that names none is left out. */
  byStorageKey?: boolean;
}

/** Without `bucket`, it is that of the rows of every bucket. */
export function findPlacement(
  settings: PostgresSourceSettings,
  bucket: string | undefined,
): Promise<Placement> {
  const main = mainServer(settings);
  return inSnapshot(main, async (client) => {
    const layout = await findLayout(client, settings);
    const shard = (id: number, primary: Server): [number, Shard] => {
      const replica = settings.replicas?.[id];
      return [id, { id, primary, reader: replica ? relatedServer(main, `Replica ${id}`, replica) : primary }];
    };
    const rows =
      layout.shards && (await client.query(`SELECT id::int, url::text FROM ${subquery(layout.shards)}`)).rows;
    const shards = rows
      ? rows.map(({ id, url }) => shard(id, relatedServer(main, `Shard ${id}`, url)))
      : [shard(0, main)];
    return {
      main,
      layout,
      bucket:
        layout.buckets && bucket !== undefined
          ? await findBucket(client, layout.buckets, bucket)
          : { name: bucket ?? '' },
      shards: new Map(shards),
      transactionSeconds:
        settings.transactionSeconds ?? layout.transactionSeconds ?? DEFAULT_TRANSACTION_SECONDS,
      readersPerShard: settings.readersPerShard ?? DEFAULT_READERS_PER_SHARD,
    };
  });
}

export function shardOf(placement: Placement, id: number): Shard {
  const shard = placement.shards.get(id);
  if (shard) return shard;
  throw new PermanentError(`The chunk map names shard ${id}, which the table of shards lacks. Add it there.`);
}

/** A condition on a layout's `bucket_id`. An untyped literal suits a column of any type, and its index. */
export function inBucket(placement: Placement): string {
  return `t.bucket_id = ${pg.escapeLiteral(placement.bucket.id ?? '')}`;
}

async function findBucket(client: pg.Client, buckets: string, name: string): Promise<Placement['bucket']> {
  const { rows } = await client.query<{ id: string; owner: string | null }>(
    `SELECT id::text, to_jsonb(t) ->> 'owner' AS owner FROM ${subquery(buckets)} WHERE name::text = $1`,
    [name],
  );
  const [row, second] = rows;
  if (second)
    throw new PermanentError(`Several buckets are named "${name}". Make \`buckets\` select just one.`);
  if (row) return { name, id: row.id, owner: row.owner ?? undefined };
  // It names no other bucket: a job's error is shown to people who may not know of those.
  throw new PermanentError(`The source has no bucket "${name}". Check the name.`);
}
