import { z } from 'zod';

const postgresSchema = z.strictObject({
  url: z
    .string()
    .regex(/^postgres(ql)?:\/\//)
    .describe('The database; for a sharded store, the one with the chunk map.'),
});

const s3Schema = z.strictObject({
  url: z
    .string()
    .regex(/^s3:\/\//)
    .describe('s3://bucket, or s3:// for any bucket of the store.'),
  endpoint: z.url().optional().describe('The store, if not AWS_ENDPOINT_URL.'),
  profile: z.string().optional().describe('The AWS profile with its credentials.'),
});

export const sourceSettingsSchema = z.union([postgresSchema, s3Schema]);

export type PostgresSourceSettings = z.output<typeof postgresSchema>;
export type S3SourceSettings = z.output<typeof s3Schema>;
export type SourceSettings = z.output<typeof sourceSettingsSchema>;
