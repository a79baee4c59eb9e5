// Where folder indexes are kept: with the reports, or in the user's cache directory if that place refuses them.
import { join } from 'node:path';
import envPaths from 'env-paths';
import { PermanentError } from '../../base/errors.js';
import { INDEX_FOLDER } from '../../report-format/manifest.js';
import { DirectoryStorage } from '../../storage/directory.js';
import { isS3 } from '../../storage/location.js';
import type { Storage } from '../../storage/storage.js';
import { type DatedFolder, datedFolders } from '../catalog.js';
import type { Configuration, Report } from '../report.js';
import type { Grouping } from './grouping.js';
import { digestOf, findTables, type StoredTables } from './stored-tables.js';

/** What an index records about its report, which may be gone. */
export interface IndexFacts {
  folder: string;
  /** The manifest's MD5. */
  checksum: string;
  bucket: string;
  /** The prefix that the inventory was limited to. */
  prefix: string;
  time: string;
  hasSizes: boolean;
  objects: number;
  bytes: number;
  /** Only in the tables of a scan, which answer for this grouping alone. */
  grouping?: Grouping;
}

export type StoredIndex = StoredTables<IndexFacts>;

/** The facts that an index must have to be the one that is wanted. */
export type IndexIdentity = Pick<IndexFacts, 'folder' | 'grouping'> & Partial<IndexFacts>;

export function indexName({ folder, grouping }: IndexIdentity): string {
  const name = INDEX_FOLDER + (folder.slice(0, -1) || 'report');
  return grouping ? `${name}.${digestOf(grouping).slice(0, 16)}` : name;
}

/** A report that was downloaded alone lies in some folder of the user's, where we have no business writing. */
export function placesFor(report: Report): Storage[] {
  const inConfiguration =
    datedFolders([report.folder.slice(0, -1)]).length > 0 &&
    report.files.every(({ key }) => key.startsWith('data/'));
  return inConfiguration ? [report.storage, cacheOf(report)] : [cacheOf(report)];
}

/** The indexes that have the given facts, the destination's first. Their tables are yet to be checked. */
export async function* findIndexes(
  configuration: Configuration,
  wanted: IndexIdentity,
): AsyncGenerator<StoredIndex> {
  const members = [...Object.keys(wanted), 'grouping'] as (keyof IndexFacts)[];
  for (const storage of [configuration.storage, cacheOf(configuration)]) {
    const found = await findTables<IndexFacts>(storage, indexName(wanted)).catch(unlessRefused);
    const same = (member: keyof IndexFacts): boolean =>
      JSON.stringify(found?.facts[member]) === JSON.stringify(wanted[member]);
    if (found && members.every(same)) yield found;
  }
}

/** The folders of the reports that have left anything among the indexes, sound or not. */
export async function listIndexedFolders(configuration: Configuration): Promise<DatedFolder[]> {
  const keys = [
    ...(await configuration.storage.list(INDEX_FOLDER)),
    ...((await cacheOf(configuration).list(INDEX_FOLDER).catch(unlessRefused)) ?? []),
  ];
  return datedFolders([...new Set(keys.map((key) => key.slice(INDEX_FOLDER.length).replace(/\..*/s, '')))]);
}

/** One s3:// URL is a different place at each endpoint. */
function cacheOf({ location }: Configuration): Storage {
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_PROFILE } = process.env;
  const store =
    location.endpoint ?? AWS_ENDPOINT_URL_S3 ?? AWS_ENDPOINT_URL ?? location.profile ?? AWS_PROFILE;
  const name = digestOf([location.url, isS3(location) ? store : '']).slice(0, 32);
  return new DirectoryStorage(join(envPaths('stocktake', { suffix: '' }).cache, 'folder-indexes', name));
}

/** Someone who may read a report need not be allowed to read or write its index. */
export function unlessRefused(error: unknown): undefined {
  if (error instanceof PermanentError) return undefined;
  throw error;
}
