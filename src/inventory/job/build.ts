import { createHash } from 'node:crypto';
import { UsageError } from '../../base/errors.js';
import type { Job } from './job.js';

export const JOB_DEFAULTS = {
  id: 'default',
  prefix: '',
  versions: 'current',
  format: 'csv',
  fields: 'default',
  strategy: 'auto',
  chunksPerGroup: 32,
  concurrency: 4,
  fileBytes: 32 * 2 ** 20,
} as const satisfies Partial<Job>;

/** It names a folder, so it cannot be `.` or `..`. */
export const CONFIGURATION_ID = /^(?!\.\.?$)[\w.-]{1,64}$/;

const MOST_CONCURRENCY = 256;
/** A file goes to S3 in one PUT. */
const FILE_BYTES = { least: 1024, most: 2 ** 30 };

/** Fills in the defaults, and refuses what could not be a report's path or exceeds a limit. */
export function buildJob(request: Pick<Job, 'source' | 'bucket' | 'destination'> & Partial<Job>): Job {
  const given = Object.entries(request).filter(([, value]) => value !== undefined);
  const job = { ...JOB_DEFAULTS, ...Object.fromEntries(given) } as Job;
  if (!CONFIGURATION_ID.test(job.id)) {
    throw new UsageError(
      `"${job.id}" cannot be an id. Use 1 to 64 letters, digits, dots, hyphens or underscores.`,
    );
  }
  if (!/^(?!\.\.?$)[^/\\\p{Cc}]{1,255}$/u.test(job.bucket)) {
    throw new UsageError(`"${job.bucket}" cannot be a bucket's name, which must also serve as a folder's.`);
  }
  if (Buffer.byteLength(job.prefix) > 1024 || job.prefix.includes('\0')) {
    throw new UsageError('A prefix has at most 1,024 bytes, none of them NUL.');
  }
  if (job.incremental && job.strategy !== 'auto') {
    throw new UsageError('An incremental run cuts its own groups, so it takes only the strategy auto.');
  }
  if (job.concurrency > MOST_CONCURRENCY)
    throw new UsageError(`The concurrency is at most ${MOST_CONCURRENCY}.`);
  if (!(job.fileBytes >= FILE_BYTES.least && job.fileBytes <= FILE_BYTES.most)) {
    throw new UsageError('The file size must be between 0.001 and 1,024 MiB.');
  }
  return job;
}

/** The job's workflow id. It has no time in it, so a rerun finds the job and two runs cannot overlap. */
export function jobId({
  bucket,
  id,
  destination,
  part,
}: Pick<Job, 'bucket' | 'id' | 'destination' | 'part'>): string {
  if (part) return part.workflowId;
  const identity = JSON.stringify([bucket, id, destination.url, destination.endpoint]);
  return `inventory/${bucket}/${id}/${createHash('sha256').update(identity).digest('hex').slice(0, 12)}`;
}
