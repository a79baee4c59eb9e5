import { z } from 'zod';
import { sourceLimits } from '../../job/source-limits.js';

const postgresUrl = z
  .string()
  .regex(/^postgres(ql)?:\/\//, { error: 'Expected a postgres:// URL', abort: true });
const select = (description: string) => z.string().optional().describe(description);

export const postgresSchema = z
  .strictObject({
    url: postgresUrl.describe('The database; for a sharded store, the one with the chunk map.'),
    passwordEnv: z.string().optional().describe('The environment variable that holds the password.'),
    passwordFile: z.string().optional().describe('A file that holds the password and nothing else.'),
    objects: select('A SELECT of the objects: key, any other fields, and bucket or bucket_id.'),
    buckets: select('A SELECT of id, name and optionally owner, for objects that have a bucket_id.'),
    shards: select('In a sharded store, a SELECT of the id and url of each shard.'),
    chunkMap: select('In a sharded store, a SELECT of bucket_id, hash_from, hash_to and shard_id.'),
    shardChunks: select(
      'In a sharded store, a SELECT on a shard of bucket_id, hash_from, hash_to and moving.',
    ),
    replicas: z
      .record(z.string(), postgresUrl)
      .optional()
      .describe('By shard id (0 without shards), a replica to read from.'),
    readersPerShard: z
      .int()
      .min(1)
      .optional()
      .describe('The most readers on one shard at once, over all jobs and workers. Default: 4.'),
    ...sourceLimits,
    transactionSeconds: z
      .number()
      .min(0.1)
      .max(86_400)
      .optional()
      .describe('The longest that a reading transaction may last. Default: 300, or 100 for Supabase.'),
  })
  .refine(
    ({ objects, buckets, shards, chunkMap, shardChunks }) =>
      shards || chunkMap || shardChunks
        ? objects && buckets && shards && chunkMap && shardChunks
        : objects || !buckets,
    'A layout needs `objects`; a sharded one also needs `buckets`, `shards`, `chunkMap` and `shardChunks`',
  );

export type PostgresSourceSettings = z.output<typeof postgresSchema>;
