// From a caller's options to a reconciliation that has been checked.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { ShardsDownError } from '../../inventory/job/source.js';
import { type ChosenSource, chooseSource } from '../../inventory/sources/choose.js';
import { openSource } from '../../inventory/sources/kinds.js';
import { buildReconcileJob, type ReconcileJob } from '../../reconcile/job/job.js';
import { openSides } from '../../reconcile/sides/open.js';
import { checkSides } from '../../reconcile/steps/plan.js';
import { isS3, parseLocation, s3OptionsOf, splitS3Url } from '../../storage/location.js';
import { placeOf } from '../../storage/open.js';
import { chooseBuckets, parseOptions } from './inventory-jobs.js';
import type { ReconcileOptions } from './reconcile-options.js';
import type { RunControls } from './temporal.js';

export interface PreparedReconcile {
  job: ReconcileJob;
  chosen: ChosenSource;
}

/** A program's values have passed no flag parser. */
const jobOptions = z.object({
  with: z.string('Give s3://bucket or s3://bucket/folder'),
  id: z.string().optional(),
  grace: z.string('Give a duration, such as "24h"').optional(),
  ignore: z.array(z.string(), 'Give an array of globs').optional(),
  force: z.boolean().optional(),
  concurrency: z.int().min(1).optional(),
  rowsPerSecond: z.int().min(1).optional(),
});

export async function prepareReconcile(
  options: ReconcileOptions,
  { settings, say }: RunControls,
): Promise<PreparedReconcile> {
  const asked = parseOptions(jobOptions, options);
  const chosen = await chooseSource(options, settings);
  const request = {
    ...asked,
    source: chosen.name,
    destination: parseLocation(options.to ?? './reconcile', s3OptionsOf(options, 'to')),
    withOptions: s3OptionsOf(options, 'with'),
    rowsPerSecond: asked.rowsPerSecond ?? chosen.settings.rowsPerSecond,
  };
  const store = buildReconcileJob({ ...request, bucket: '*' }).with;
  const bucket = await chooseBucket(options, chosen);
  const job = buildReconcileJob({
    ...request,
    bucket: bucket ?? splitS3Url(store.url).bucket,
    allBuckets: !bucket,
  });
  say(`Comparing ${chosen.place} with ${await placeOf(store)}`);

  // The job makes the same checks, but bad input should not have to wait for Temporal to start.
  await checkSides(await openSides(job, chosen), { job, runId: randomUUID(), startedAt: Date.now() }).catch(
    (error) => {
      if (!(error instanceof ShardsDownError)) throw error;
    },
  );
  return { job, chosen };
}

/** Undefined for all of Supabase's buckets, which share one folder of the store. */
async function chooseBucket({ bucket }: ReconcileOptions, chosen: ChosenSource): Promise<string | undefined> {
  const { settings } = chosen;
  if (bucket === undefined && !isS3(settings)) {
    const { isSupabase } = await import('../../reconcile/sides/table.js');
    if (await isSupabase(settings)) return undefined;
  }
  const [first, ...others] = await chooseBuckets(
    { bucket, allBuckets: bucket === undefined && !chosen.bucket },
    chosen,
    await openSource(settings),
  );
  if (others.length === 0) return first;
  throw new UsageError(
    `Give --bucket. The source's buckets include ${[first, ...others.slice(0, 9)].join(', ')}.`,
  );
}
