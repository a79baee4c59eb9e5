// Where the reads of a report's bucket are kept.
import { createHash } from 'node:crypto';
import { parseLocation } from '../../storage/location.js';
import { openStorage } from '../../storage/open.js';
import type { S3Options } from '../../storage/s3-options.js';
import type { Storage } from '../../storage/storage.js';
import type { Report } from '../report.js';

export interface KeptReadsOptions extends S3Options {
  /** The folder in which the reads are kept, if not beside the reports: s3:// or a path. */
  reads?: string;
}

export interface ReadsPlace {
  storage: Storage;
  /** What the names of the files begin with. */
  prefix: string;
}

/**
 * Programs that look for the newest report list the folders beside it, or take the last name. So these files are in
 * no folder, and their names sort first.
 */
export async function placeOfReads(report: Report, options: KeptReadsOptions): Promise<ReadsPlace> {
  const bucket = createHash('sha256').update(report.manifest.sourceBucket).digest('hex').slice(0, 8);
  return {
    storage: options.reads ? await openStorage(parseLocation(options.reads, options)) : report.storage,
    prefix: `.stocktake-reads-${bucket}-`,
  };
}

export async function listFiles({ storage, prefix }: ReadsPlace): Promise<string[]> {
  return (await storage.list(prefix)).filter((key) => /^[\w.-]+\.parquet$/.test(key));
}

/** Empty if no reads are kept. The names change whenever the reads do. */
export async function listKeptReads(report: Report, options: KeptReadsOptions = {}): Promise<string[]> {
  return listFiles(await placeOfReads(report, options));
}

export function describeNoReads({ storage }: ReadsPlace): string {
  return `No reads are kept in ${storage.locate('')}. Give the access logs to "stocktake report reads" first.`;
}
