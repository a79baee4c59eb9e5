// An inventory configuration is the JSON of `aws s3api put-bucket-inventory-configuration`, and a few
// optional members of our own.

import { z } from 'zod';
import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import { findFormat, MANIFEST_FORMAT_NAMES } from '../../report-format/formats.js';
import { parseLocation, prefixed, s3OptionsOf } from '../../storage/location.js';
import { s3OptionsShape } from '../../storage/s3-options.js';
import type { Location } from '../../storage/storage.js';
import { buildJob } from './build.js';
import { parseRequestedField } from './fields.js';
import type { Job } from './job.js';

export const MOST_CONFIGURATIONS = 1000;

/** Its `code` is the S3 API's name for the error. */
export class InvalidConfigurationError extends UsageError {
  readonly code = 'InvalidArgument';
}

/** Its `code` is the S3 API's name for the error. */
export class ConfigurationError extends PermanentError {
  constructor(
    readonly code: 'NoSuchConfiguration' | 'TooManyConfigurations',
    message: string,
  ) {
    super(message);
  }
}

const BUCKET_ARN = /^arn:[a-z-]+:s3:::([\w.-]{1,255})$/;

const bucketDestination = z.strictObject({
  AccountId: z.string().max(64).optional(),
  Bucket: z.string().regex(BUCKET_ARN, 'Expected an ARN such as arn:aws:s3:::reports'),
  Format: z.enum(MANIFEST_FORMAT_NAMES, {
    error: ({ input }) =>
      `${input === 'ORC' ? 'ORC is not supported. ' : ''}Expected ${MANIFEST_FORMAT_NAMES.join(' or ')}`,
  }),
  Prefix: z.string().max(512).optional(),
  Encryption: z
    .union(
      [
        z.strictObject({ SSES3: z.strictObject({}) }),
        z.strictObject({ SSEKMS: z.strictObject({ KeyId: z.string().regex(/^[!-~]{1,2048}$/) }) }),
      ],
      'Expected { "SSES3": {} } or { "SSEKMS": { "KeyId": "..." } }',
    )
    .optional(),
});

const frequency = z.enum(['Daily', 'Weekly']);

const awsSchema = z.strictObject({
  Id: z.string(),
  IsEnabled: z.boolean(),
  IncludedObjectVersions: z.enum(['Current', 'All']),
  Schedule: z.strictObject({ Frequency: frequency }),
  Filter: z.strictObject({ Prefix: z.string() }).optional(),
  OptionalFields: z.array(z.string().max(100)).max(100).optional(),
  Destination: z.strictObject({ S3BucketDestination: bucketDestination }),
});

const schema = awsSchema.extend({
  Schedule: z
    .strictObject({ Frequency: frequency.optional(), Cron: z.string().min(1).max(200).optional() })
    .refine(({ Frequency, Cron }) => !Frequency !== !Cron, 'Expected either Frequency or Cron'),
  Destination: z.strictObject({
    S3BucketDestination: bucketDestination.extend({
      Bucket: z
        .string()
        .refine(
          (text) => BUCKET_ARN.test(text) || text.startsWith('file:///'),
          "Expected an ARN such as arn:aws:s3:::reports, or a directory's file:/// URL",
        ),
    }),
  }),
  ...prefixed('Destination', s3OptionsShape),
  Source: z
    .string()
    .regex(/^[\w.-]{1,255}$/, "Expected the name of a source in the workers' stocktake.yaml, never a URL")
    .optional(),
  SkipMissingFields: z.boolean().optional(),
  Incremental: z.boolean().optional(),
  Concurrency: z.int().min(1).optional(),
  RowsPerSecond: z.int().min(1).optional(),
  DeadlineHours: z.number().positive().max(8760).optional(),
  Keep: z.int().min(1).optional(),
  MaxLossPercent: z.number().min(0).max(100).optional(),
  Announce: z.boolean().optional(),
  /** With this, it is a reconciliation, and makes no report. */
  Reconcile: z
    .strictObject({
      With: z.string().max(2048),
      ...prefixed('With', s3OptionsShape),
      AllBuckets: z.boolean().optional(),
      Grace: z.string().max(100).optional(),
      Ignore: z.array(z.string().max(1024)).max(100).optional(),
      Force: z.boolean().optional(),
    })
    .optional(),
});

export type Configuration = z.output<typeof schema>;

/** With `awsOnly` our own members are refused, as they must be from whoever is not an operator. */
export function parseConfiguration(bucket: string, json: unknown, { awsOnly = false } = {}): Configuration {
  const result = (awsOnly ? awsSchema : schema).safeParse(json);
  if (!result.success) {
    const problems = result.error.issues.map(
      ({ path, message }) => `${path.join('.') || 'The configuration'}: ${message}.`,
    );
    throw new InvalidConfigurationError(problems.slice(0, 10).join('\n'));
  }
  try {
    jobOf(bucket, result.data);
  } catch (error) {
    throw new InvalidConfigurationError(messageOf(error));
  }
  return result.data;
}

/** The job that a configuration asks for. `defaults` are those of its source, which only workers know. */
export function jobOf(bucket: string, configuration: Configuration, defaults: Partial<Job> = {}): Job {
  const { Format } = configuration.Destination.S3BucketDestination;
  return buildJob({
    source: defaults.source ?? configuration.Source ?? '',
    bucket,
    id: configuration.Id,
    destination: destinationOf(configuration),
    prefix: configuration.Filter?.Prefix ?? defaults.prefix,
    versions: configuration.IncludedObjectVersions === 'All' ? 'all' : 'current',
    format: findFormat(Format),
    fields: (configuration.OptionalFields ?? []).map(parseRequestedField),
    skipMissingFields: configuration.SkipMissingFields,
    incremental: configuration.Incremental,
    concurrency: configuration.Concurrency ?? defaults.concurrency,
    rowsPerSecond: configuration.RowsPerSecond ?? defaults.rowsPerSecond,
  });
}

function destinationOf(configuration: Configuration): Location {
  const { AccountId, Bucket, Prefix = '', Encryption } = configuration.Destination.S3BucketDestination;
  const name = BUCKET_ARN.exec(Bucket)?.[1];
  // Checked for a directory too, since an endpoint with a password in it would be stored.
  const options = s3OptionsOf(configuration, 'Destination');
  if (!name) {
    if (Prefix || Encryption) throw new UsageError('A directory takes no Prefix and no Encryption.');
    return parseLocation(Bucket);
  }
  const location = {
    ...parseLocation(`s3://${name}/${Prefix}`, options),
    ...(AccountId && { expectedOwner: AccountId }),
  };
  if (!Encryption) return location;
  return {
    ...location,
    encryption:
      'SSEKMS' in Encryption ? { type: 'SSE-KMS', keyId: Encryption.SSEKMS.KeyId } : { type: 'SSE-S3' },
  };
}
