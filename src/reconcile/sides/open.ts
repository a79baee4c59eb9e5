import { PermanentError } from '../../base/errors.js';
import type { ChosenSource } from '../../inventory/sources/choose.js';
import { isS3, splitS3Url } from '../../storage/location.js';
import type { ReconcileJob } from '../job/job.js';
import type { Sides } from '../job/run.js';
import type { Side } from './side.js';

type Scope = Pick<ReconcileJob, 'bucket' | 'with' | 'allBuckets'>;

export async function openSides(job: Scope, chosen: ChosenSource): Promise<Sides<Side>> {
  return { objects: await openSide('objects', job, chosen), rows: await openSide('rows', job, chosen) };
}

/** Loads only the driver that the side needs. It connects to nothing. */
export async function openSide(side: keyof Sides<Side>, job: Scope, chosen: ChosenSource): Promise<Side> {
  if (side === 'objects') {
    const { bucket, prefix } = splitS3Url(job.with.url);
    return (await import('./store.js')).storeSide(job.with, bucket, prefix);
  }
  const { settings, bucket = job.bucket, prefix = '' } = chosen;
  if (!isS3(settings))
    return (await import('./table.js')).tableSide(settings, job.allBuckets ? undefined : bucket);
  if (bucket !== job.bucket)
    throw new PermanentError(`The source is the bucket "${bucket}", not "${job.bucket}".`);
  return (await import('./store.js')).storeSide(settings, bucket, prefix.replace(/[^/]$/, '$&/'));
}
