import { createHash } from 'node:crypto';
import type { FieldName } from '../../report-format/fields.js';
import type { ReportDetails } from '../../report-format/manifest.js';
import { openStorage } from '../../storage/open.js';
import type { Location, Storage } from '../../storage/storage.js';
import type { Job } from './job.js';
import type { BucketFacts } from './source.js';
import { reportsFolder } from './summary.js';

/** Enough to find all that one run of a job has staged. */
export interface RunName {
  /** The same for every run of the job. */
  jobKey: string;
  /** A UUID. */
  runId: string;
}

/** A job together with what its Plan step settled. Every later step is given it. */
export interface Run extends RunName {
  job: Job;
  /** In epoch milliseconds. The report's folder is that of this minute, or the first free one after it. */
  startedAt: number;
  /** Just before the source was first asked anything, in epoch milliseconds. Runs of 0.1.0 lack it. */
  plannedAt?: number;
  /** The whole minute that names the report's folder, in epoch milliseconds. */
  reportTime: number;
  /** Runs of 0.1.0 lack it. */
  sourceKind?: ReportDetails['sourceKind'];
  /** The report's columns. */
  fields: FieldName[];
  facts: BucketFacts;
}

/** The destination, and the key of the configuration's folder in it, with a final slash. */
export async function openDestination(job: Job): Promise<{ destination: Storage; base: string }> {
  return { destination: await openStorage(job.destination), base: `${job.bucket}/${job.id}/` };
}

/** The configuration's folder, as readers of reports take it. */
export function reportsLocation({ destination, bucket, id }: Job): Location {
  return { ...destination, url: reportsFolder({ destination: destination.url, bucket, id }) };
}

/** A run's data files share the first half of their UUIDs, so that one listing finds them all. */
export function dataPrefix(runId: string): string {
  return `data/${runId.slice(0, 19)}`;
}

/** The same part always gets the same name, so that a retried transfer overwrites itself. */
export function dataKey(runId: string, part: string, extension: string): string {
  const hash = createHash('sha256').update(part).digest('hex');
  return `${dataPrefix(runId)}8${hash.slice(0, 3)}-${hash.slice(3, 15)}${extension}`;
}
