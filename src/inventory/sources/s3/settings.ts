import { z } from 'zod';
import { s3OptionsShape } from '../../../storage/s3-options.js';
import { sourceLimits } from '../../job/source-limits.js';

export const s3Schema = z.strictObject({
  url: z
    .string()
    .regex(/^s3:\/\//, { abort: true })
    .describe('s3://bucket, or s3:// for any bucket of the store.'),
  ...s3OptionsShape,
  requestsPerSecond: z.number().positive().optional().describe("A limit on each job's list requests."),
  ...sourceLimits,
  pageSize: z.int().min(1).max(1000).optional().describe('The most keys to ask for in one list request.'),
  turnSeconds: z
    .number()
    .positive()
    .max(600)
    .optional()
    .describe('How long a job lists before it saves its place.'),
});

export type S3SourceSettings = z.output<typeof s3Schema>;
