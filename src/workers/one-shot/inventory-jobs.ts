// From a caller's options to jobs that have been checked.
import { z } from 'zod';
import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import { buildJob } from '../../inventory/job/build.js';
import { parseRequestedField } from '../../inventory/job/fields.js';
import { type Job, STRATEGIES } from '../../inventory/job/job.js';
import { ShardsDownError, type Source } from '../../inventory/job/source.js';
import { type ChosenSource, chooseSource } from '../../inventory/sources/choose.js';
import { defaultConcurrency, openSource } from '../../inventory/sources/kinds.js';
import { checkJob } from '../../inventory/steps/check.js';
import { FORMAT_NAMES } from '../../report-format/formats.js';
import { VERSIONS } from '../../report-format/manifest.js';
import { parseLocation, s3OptionsOf } from '../../storage/location.js';
import { placeOf } from '../../storage/open.js';
import type { InventoryOptions } from './inventory-options.js';
import type { RunControls } from './temporal.js';

export interface InventoryJobs {
  source: Source;
  /** They differ only in their bucket. */
  jobs: [Job, ...Job[]];
  /** With `allBuckets`, a line for each bucket that can have no job. */
  refusals: string[];
}

/** The options that go into a job as they are. A program's values have passed no flag parser. */
const jobOptions = z
  .object({
    id: z.string(),
    prefix: z.string(),
    format: z.enum(FORMAT_NAMES),
    versions: z.enum(VERSIONS),
    fields: z.union([z.enum(['all', 'default']), z.array(z.string())], 'Give an array of names, or "all"'),
    strategy: z.enum(STRATEGIES),
    chunksPerGroup: z.int().min(1),
    concurrency: z.int().min(1),
    rowsPerSecond: z.int().min(1),
    fileBytes: z.int(),
    incremental: z.boolean(),
  })
  .partial();

export async function prepareJobs(
  options: InventoryOptions,
  { settings, say }: Pick<RunControls, 'settings' | 'say'>,
): Promise<InventoryJobs> {
  const asked = parseJobOptions(options);
  const destination = parseLocation(options.to ?? './inventory', s3OptionsOf(options, 'to'));
  const chosen = await chooseSource(options, settings);
  if (chosen.prefix && asked.prefix)
    throw new UsageError('Give the prefix in the source or in --prefix, not both.');
  // A fault in what all buckets share is found once, here.
  const common = buildJob({
    ...asked,
    source: chosen.name,
    bucket: '*',
    destination,
    prefix: asked.prefix ?? chosen.prefix,
    concurrency: asked.concurrency ?? defaultConcurrency(chosen.settings),
    rowsPerSecond: asked.rowsPerSecond ?? chosen.settings.rowsPerSecond,
  });

  const source = await openSource(chosen.settings);
  const refusals: string[] = [];
  const [first, ...others] = (await chooseBuckets(options, chosen, source)).flatMap((bucket) => {
    try {
      return buildJob({ ...common, bucket });
    } catch (error) {
      if (!options.allBuckets) throw error;
      refusals.push(`${bucket}: ${messageOf(error)}`);
      return [];
    }
  });
  if (!first) throw new PermanentError(refusals.join('\n'));
  say(`From ${chosen.place} to ${await placeOf(destination)}`);

  // The job makes the same checks, but bad input should not have to wait for Temporal to start.
  await checkJob(first, source).catch((error) => {
    const othersMayWork = others.length > 0 && error instanceof PermanentError;
    if (!(error instanceof ShardsDownError || othersMayWork)) throw error;
  });
  return { source, jobs: [first, ...others], refusals };
}

function parseJobOptions(options: InventoryOptions): Partial<Job> {
  if (options.allBuckets && options.bucket) throw new UsageError('Give bucket or allBuckets, not both.');
  const data = parseOptions(jobOptions, options);
  const { fields } = data;
  return {
    ...data,
    fields: Array.isArray(fields) ? [...new Set(fields.map(parseRequestedField))].sort() : fields,
  };
}

export function parseOptions<T>(schema: z.ZodType<T>, options: object): T {
  const { data, error } = schema.safeParse(options);
  if (!error) return data;
  throw new UsageError(
    error.issues.map(({ path, message }) => `${path[0]?.toString()}: ${message}.`).join('\n'),
  );
}

export async function chooseBuckets(
  flags: Pick<InventoryOptions, 'bucket' | 'allBuckets'>,
  chosen: ChosenSource,
  source: Source,
): Promise<string[]> {
  if (chosen.bucket && (flags.allBuckets || (flags.bucket ?? chosen.bucket) !== chosen.bucket)) {
    throw new UsageError(
      `The source is the bucket "${chosen.bucket}". For others, give the source as s3:// alone.`,
    );
  }
  const named = flags.bucket ?? chosen.bucket;
  if (named !== undefined) return [named];
  const buckets = await source.listBuckets();
  // A table without a bucket column is one bucket, which takes the source's name.
  if (buckets.length === 0 && 'objects' in chosen.settings) return [chosen.name];
  if (buckets.length === 0) throw new UsageError('The source has no buckets.');
  if (flags.allBuckets || buckets.length === 1) return buckets;
  throw new UsageError(
    `Give --bucket${flags.allBuckets === false ? '' : ' or --all-buckets'}. The source's buckets include ${buckets.slice(0, 10).join(', ')}.`,
  );
}
