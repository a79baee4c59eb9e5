import { z } from 'zod';

const postgresUrl = z
  .string()
  .regex(/^postgres(ql)?:\/\//, { error: 'Expected a postgres:// URL', abort: true });
const select = (description: string) => z.string().optional().describe(description);
const rowsPerSecond = z.int().min(1).optional().describe('The limit of each job that sets none of its own.');

const postgresSchema = z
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
    rowsPerSecond,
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

const s3Schema = z.strictObject({
  url: z
    .string()
    .regex(/^s3:\/\//, { abort: true })
    .describe('s3://bucket, or s3:// for any bucket of the store.'),
  endpoint: z.url().optional().describe('The store, if not AWS_ENDPOINT_URL.'),
  profile: z.string().optional().describe('The AWS profile with its credentials.'),
  requestsPerSecond: z.number().positive().optional().describe("A limit on each job's list requests."),
  rowsPerSecond,
  pageSize: z.int().min(1).max(1000).optional().describe('The most keys to ask for in one list request.'),
  turnSeconds: z
    .number()
    .positive()
    .max(600)
    .optional()
    .describe('How long a job lists before it saves its place.'),
});

export const sourceSettingsSchema = z.union([postgresSchema, s3Schema], {
  // Say what is wrong with the kind of source that the URL shows was meant.
  error({ input, errors }) {
    const isS3 = String((input as { url?: unknown } | null)?.url).startsWith('s3://');
    return errors[isS3 ? 1 : 0]?.map(({ path, message }) => [...path, message].join(': ')).join('; ');
  },
});

export type PostgresSourceSettings = z.output<typeof postgresSchema>;
export type S3SourceSettings = z.output<typeof s3Schema>;
export type SourceSettings = z.output<typeof sourceSettingsSchema>;
