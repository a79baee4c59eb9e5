import { basename, dirname } from 'node:path';
import pMap from 'p-map';
import { PermanentError } from '../base/errors.js';
import { fromUnixTime } from '../base/timestamps.js';
import { type FieldName, fieldsNamed } from '../report-format/fields.js';
import {
  CHECKSUM_FILE,
  MANIFEST_FILE,
  type Manifest,
  type ReportDetails,
} from '../report-format/manifest.js';
import { openStorage } from '../storage/open.js';
import type { Location, Storage, StoredFile } from '../storage/storage.js';
import { LOOKUPS_AT_ONCE, listNewestReports, listReports } from './catalog.js';
import { columnsOf, type ReportColumn } from './columns.js';
import { DamagedReportError } from './damage.js';
import { dataFileName, readDetails, readManifest } from './manifest.js';
import { takenAt } from './times.js';

/** A folder with more folders than this in it is not searched for configurations. */
const MOST_IDS = 100;

export interface DataFile extends StoredFile {
  name: string;
  /** Relative to the report's storage. */
  key: string;
}

/** A configuration's folder. */
export interface Configuration {
  location: Location;
  storage: Storage;
}

/** A finished report whose manifest has been checked. Its data files have not. */
export interface Report extends Configuration {
  /** Relative to the configuration's folder: empty, or ending in a slash. */
  folder: string;
  /** The manifest's MD5. */
  checksum: string;
  /** The s3:// URL or the path of the manifest. */
  url: string;
  /** When the job began to read: exactly if the report records it, and otherwise as the manifest has it. */
  time: Date;
  manifest: Manifest;
  details?: ReportDetails;
  columns: ReportColumn[];
  files: DataFile[];
  /** The folders that were not taken for the newest, because they are dated in the future. */
  passedOver: string[];
}

/** Opens a manifest, the folder that holds one, or the newest finished report of a configuration. */
export async function openReport(location: Location, signal?: AbortSignal): Promise<Report> {
  signal?.throwIfAborted();
  const { folder, passedOver, ...configuration } = await findReport(location);
  signal?.throwIfAborted();
  return { ...(await openReportIn(configuration, folder)), passedOver };
}

export async function openReportIn({ location, storage }: Configuration, folder: string): Promise<Report> {
  const { checksum, ...manifest } = await readManifest(storage, folder);
  const url = storage.locate(folder + MANIFEST_FILE);
  const names = manifest.files.map(({ key }) => dataFileName(key));
  if (new Set(names).size < names.length) {
    throw new DamagedReportError([{ file: url, problem: 'lists a data file twice' }]);
  }
  const dataFolder = await findDataFolder(storage, folder, names[0]);
  const details = await readDetails(storage, folder);
  return {
    location,
    storage,
    folder,
    checksum,
    url,
    time: takenAt(new Date(fromUnixTime(Number(manifest.creationTimestamp))), details),
    manifest,
    details,
    passedOver: [],
    columns: columnsOf(manifest),
    files: manifest.files.map(({ key, size, MD5checksum }) => {
      const name = dataFileName(key);
      return { name, key: dataFolder + name, size, md5: MD5checksum };
    }),
  };
}

/** The report of the same configuration that was taken last before this one. */
export async function openPreviousReport(report: Report): Promise<Report> {
  const previous = (await listReports(report.storage)).find(
    ({ time, folder }) => folder !== report.folder && time < report.time,
  );
  if (previous) return openReportIn(report, previous.folder);
  throw new PermanentError(
    `There is no report before ${report.url} to compare it with. Take another inventory, or name two reports.`,
  );
}

/** The configuration's folder that `location` is or lies in, and the report's folder if it names one. */
export async function findConfiguration(location: Location): Promise<Configuration & { folder?: string }> {
  const namesFile = [MANIFEST_FILE, CHECKSUM_FILE].includes(basename(location.url));
  const url = namesFile ? dirname(location.url) : location.url;
  const here = await openConfiguration({ ...location, url });
  const present = async (key: string): Promise<boolean> => (await here.storage.size(key)) !== undefined;
  if (!(await present(MANIFEST_FILE)) && !(await present(CHECKSUM_FILE))) {
    if (namesFile) throw new PermanentError(`There is no ${location.url}.`);
    return here;
  }
  if (/^(s3:\/\/[^/]+)?\/?$/.test(url)) return { ...here, folder: '' };
  return { ...(await openConfiguration({ ...location, url: dirname(url) })), folder: `${basename(url)}/` };
}

async function openConfiguration(location: Location): Promise<Configuration> {
  return { location, storage: await openStorage(location) };
}

export function noReportError(storage: Storage): PermanentError {
  return new PermanentError(
    `There is no finished report in ${storage.locate('')}. Give a ${MANIFEST_FILE}, or a configuration's ` +
      'folder: DESTINATION/BUCKET/ID, such as inventory/photos/default. To make a report of a bucket, run ' +
      `"stocktake inventory run --source ${/^s3:\/\/[^/]+/.exec(storage.bucketUrl) ?? 's3://BUCKET'}".`,
  );
}

export function hasColumn(report: Report, name: string): boolean {
  return report.columns.some(({ column }) => column === name);
}

export function requireColumns(report: Report, fields: FieldName[], purpose: string): void {
  const missing = fieldsNamed(fields).flatMap(({ name, column }) =>
    hasColumn(report, column) ? [] : [name],
  );
  if (missing.length === 0) return;
  throw new PermanentError(
    `${report.url} has no ${missing.join(' or ')}, which ${purpose} needs. Take an inventory with --fields ${fields.join(',')}.`,
  );
}

async function findReport(
  location: Location,
): Promise<Configuration & { folder: string; passedOver: string[] }> {
  const { folder, ...configuration } = await findConfiguration(location);
  const { storage } = configuration;
  if (folder !== undefined) return { ...configuration, folder, passedOver: [] };
  const [newest, ...ahead] = await listNewestReports(storage);
  if (!newest) return findReport({ ...location, url: await onlyConfiguration(storage) });
  return {
    ...configuration,
    folder: newest.folder,
    passedOver: ahead.map(({ folder }) => storage.locate(folder.slice(0, -1))),
  };
}

/** In a bucket's folder, the folder of its one configuration. */
export async function onlyConfiguration(storage: Storage): Promise<string> {
  const names = await storage.listFolders('');
  // Asking for Hive's links is quick even if this is no folder of reports, but holds millions of objects.
  const ifConfiguration = async (name: string): Promise<string[]> =>
    (await storage.list(`${name}/hive/dt=`)).length > 0 ? [storage.locate(name)] : [];
  const found = await pMap(names.length > MOST_IDS ? [] : names, ifConfiguration, {
    concurrency: LOOKUPS_AT_ONCE,
  });
  const [only, ...others] = found.flat();
  if (!only) throw noReportError(storage);
  if (others.length === 0) return only;
  throw new PermanentError(
    `There are reports of several configurations. Give one of these:\n  ${found.flat().join('\n  ')}`,
  );
}

/** Someone who downloads a single report may put its data files with the manifest. */
async function findDataFolder(storage: Storage, folder: string, name: string | undefined): Promise<string> {
  for (const candidate of name ? [`${folder}data/`, folder] : []) {
    if ((await storage.size(candidate + name)) !== undefined) return candidate;
  }
  return 'data/';
}
