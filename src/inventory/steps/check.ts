import { randomUUID } from 'node:crypto';
import { PermanentError } from '../../base/errors.js';
import type { FieldName } from '../../report-format/fields.js';
import { DETAILS_FILE, type ReportDetails, type Scope } from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { chooseFields } from '../job/fields.js';
import type { Job } from '../job/job.js';
import { dataPrefix, openDestination } from '../job/run.js';
import type { BucketFacts, Source } from '../job/source.js';
import { getJson } from '../job/staging.js';
import { type EarlierFolders, findEarlierFolders } from './folders.js';

export interface LastReport {
  folder: string;
  objects: number;
  readFrom?: string;
}

export interface CheckedJob {
  facts: BucketFacts;
  fields: FieldName[];
  folders: EarlierFolders;
  /** It need not be finished. */
  lastReport?: LastReport;
}

/**
 * Finds, before anything is copied, whatever would make the job fail or mislead. Without `runId`, it is only a
 * quick check ahead of the run's own.
 */
export async function checkJob(job: Job, source: Source, runId?: string): Promise<CheckedJob> {
  if (job.incremental && !source.planAgain)
    throw new PermanentError('Only a PostgreSQL source can be read incrementally.');
  const facts = await source.inspect(job, { quick: !runId });
  const fields = chooseFields(job, facts.fields);
  const { destination, base } = await openDestination(job);
  await checkWritable(destination, `${base}${dataPrefix(runId ?? randomUUID())}probe`);
  const folders = await findEarlierFolders(job);
  for (const folder of [...folders.misdated, ...folders.past].reverse()) {
    const details = await getJson<ReportDetails>(destination, `${base}${folder}/${DETAILS_FILE}`);
    if (!details?.scope) continue;
    checkScope(job, details.scope);
    const { objects, readFrom } = details;
    return { facts, fields, folders, lastReport: { folder, objects, readFrom } };
  }
  return { facts, fields, folders };
}

export async function checkWritable(destination: Storage, key: string): Promise<void> {
  await destination.put(key, Buffer.alloc(0));
  await destination.remove([key]);
}

/** Readers take the newest report of an id, so one of another scope would look like a mass deletion. */
function checkScope(job: Job, earlier: Scope): void {
  for (const part of ['source', 'prefix', 'versions'] as const) {
    if (job[part] === earlier[part]) continue;
    throw new PermanentError(
      `Earlier reports with the id "${job.id}" have ${part} "${earlier[part]}", not "${job[part]}". ` +
        'Give this report another id or destination, so that nobody takes one for the other.',
    );
  }
}
