import { createHash } from 'node:crypto';
import { UsageError } from '../../base/errors.js';
import { parseDuration } from '../../base/times.js';
import { buildJob } from '../../inventory/job/build.js';
import { type Configuration, jobOf } from '../../inventory/job/configuration.js';
import type { Job } from '../../inventory/job/job.js';
import { parseLocation, s3OptionsOf } from '../../storage/location.js';
import type { S3Options } from '../../storage/s3-options.js';
import type { Location } from '../../storage/storage.js';
import { globPattern } from './globs.js';

const DEFAULT_GRACE = '24h';
const MOST_GRACE_MS = 3650 * 86_400_000;

/** What a reconciliation is asked to do. It is stored in Temporal, so it holds no secret. */
export interface ReconcileJob
  extends Pick<Job, 'source' | 'bucket' | 'id' | 'destination' | 'rowsPerSecond'> {
  /** The bucket, and the folder in it, that holds the objects. */
  with: Location;
  /** For Supabase: the rows of every bucket count, and `bucket` only names the job. */
  allBuckets?: boolean;
  graceSeconds: number;
  ignore: string[];
  /** Write the lists even if the two sides hardly match. */
  force?: boolean;
  /** Readers of each side at once, if not the side's default. */
  concurrency?: number;
}

export interface ReconcileRequest extends Omit<ReconcileJob, 'id' | 'with' | 'graceSeconds' | 'ignore'> {
  id?: string;
  with: string;
  withOptions: S3Options;
  grace?: string;
  ignore?: string[];
}

/** Fills in the defaults, and refuses bad input. */
export function buildReconcileJob(request: ReconcileRequest): ReconcileJob {
  const {
    source,
    bucket,
    destination,
    concurrency,
    rowsPerSecond,
    grace = DEFAULT_GRACE,
    ignore = [],
  } = request;
  if (!/^s3:\/\//i.test(request.with))
    throw new UsageError('Give --with as s3://bucket or s3://bucket/folder: where the objects are.');
  const graceMs = grace.trim() === '0' ? 0 : parseDuration(grace);
  if (graceMs > MOST_GRACE_MS) throw new UsageError('The grace period is at most ten years.');
  for (const glob of ignore) globPattern(glob, []);
  return {
    source,
    bucket,
    id: buildJob({ source, bucket, destination, concurrency, id: request.id }).id,
    destination,
    with: parseLocation(request.with, request.withOptions),
    allBuckets: request.allBuckets || undefined,
    graceSeconds: graceMs / 1000,
    ignore,
    force: request.force || undefined,
    concurrency,
    rowsPerSecond,
  };
}

/** Undefined if the configuration is an inventory's. `defaults` are those of its source, which only workers know. */
export function reconcileJobOf(
  bucket: string,
  configuration: Configuration,
  defaults: Partial<Job> = {},
): ReconcileJob | undefined {
  const { Reconcile, Concurrency } = configuration;
  if (!Reconcile) return undefined;
  // A filter that was passed over would put keys on a list that the user meant to leave out.
  const stray = (['Filter', 'Incremental', 'Keep', 'MaxLossPercent'] as const).find(
    (name) => configuration[name],
  );
  if (stray) throw new UsageError(`A reconciliation takes no ${stray}, which is for inventories.`);
  return buildReconcileJob({
    ...jobOf(bucket, configuration, defaults),
    concurrency: Concurrency,
    with: Reconcile.With,
    withOptions: s3OptionsOf(Reconcile, 'With'),
    allBuckets: Reconcile.AllBuckets,
    grace: Reconcile.Grace,
    ignore: Reconcile.Ignore,
    force: Reconcile.Force,
  });
}

/** The job's workflow id. It has no time in it, so a rerun finds the job and two runs cannot overlap. */
export function reconcileJobId({ bucket, id, destination, with: store }: ReconcileJob): string {
  const identity = JSON.stringify([
    bucket,
    id,
    destination.url,
    destination.endpoint,
    store.url,
    store.endpoint,
  ]);
  return `reconcile/${bucket}/${id}/${createHash('sha256').update(identity).digest('hex').slice(0, 12)}`;
}
