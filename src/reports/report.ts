import { basename, dirname } from 'node:path';
import { PermanentError } from '../base/errors.js';
import { type FieldName, fieldsNamed } from '../report-format/fields.js';
import {
  CHECKSUM_FILE,
  MANIFEST_FILE,
  type Manifest,
  type ReportDetails,
} from '../report-format/manifest.js';
import { openStorage } from '../storage/open.js';
import type { Location, Storage, StoredFile } from '../storage/storage.js';
import { isFinished, listDatedFolders } from './catalog.js';
import { columnsOf, type ReportColumn } from './columns.js';
import { DamagedReportError, dataFileName, readDetails, readManifest } from './manifest.js';

export interface DataFile extends StoredFile {
  name: string;
  /** Relative to the report's storage. */
  key: string;
}

/** A finished report whose manifest has been checked. Its data files have not. */
export interface Report {
  /** The configuration's folder. */
  storage: Storage;
  /** The s3:// URL or the path of the manifest. */
  url: string;
  time: Date;
  manifest: Manifest;
  details?: ReportDetails;
  columns: ReportColumn[];
  files: DataFile[];
}

/** Opens a manifest, the folder that holds one, or the newest finished report in a configuration's folder. */
export async function openReport(location: Location): Promise<Report> {
  const { storage, folder = await newestFolder(storage) } = await findConfiguration(location);
  const manifest = await readManifest(storage, folder);
  const url = storage.locate(folder + MANIFEST_FILE);
  const names = manifest.files.map(({ key }) => dataFileName(key));
  if (new Set(names).size < names.length) {
    throw new DamagedReportError([{ file: url, problem: 'lists a data file twice' }]);
  }
  const dataFolder = await findDataFolder(storage, folder, names[0]);
  return {
    storage,
    url,
    time: new Date(Number(manifest.creationTimestamp)),
    manifest,
    details: await readDetails(storage, folder),
    columns: columnsOf(manifest),
    files: manifest.files.map(({ key, size, MD5checksum }) => {
      const name = dataFileName(key);
      return { name, key: dataFolder + name, size, md5: MD5checksum };
    }),
  };
}

/** The configuration's folder that `location` is or lies in, and the report's folder if it names one. */
export async function findConfiguration(location: Location): Promise<{ storage: Storage; folder?: string }> {
  const namesFile = [MANIFEST_FILE, CHECKSUM_FILE].includes(basename(location.url));
  const url = namesFile ? dirname(location.url) : location.url;
  const storage = await openStorage({ ...location, url });
  const present = async (key: string): Promise<boolean> => (await storage.size(key)) !== undefined;
  if (!(await present(MANIFEST_FILE)) && !(await present(CHECKSUM_FILE))) {
    if (namesFile) throw new PermanentError(`There is no ${location.url}.`);
    return { storage };
  }
  if (/^(s3:\/\/[^/]+)?\/?$/.test(url)) return { storage, folder: '' };
  return { storage: await openStorage({ ...location, url: dirname(url) }), folder: `${basename(url)}/` };
}

export function noReportError(storage: Storage): PermanentError {
  return new PermanentError(
    `There is no finished report in ${storage.locate('')}. Give a ${MANIFEST_FILE}, or a configuration's ` +
      'folder: DESTINATION/BUCKET/ID, such as inventory/photos/default.',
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

async function newestFolder(storage: Storage): Promise<string> {
  for (const { folder } of await listDatedFolders(storage)) {
    if (await isFinished(storage, folder)) return folder;
  }
  throw noReportError(storage);
}

/** Someone who downloads a single report may put its data files with the manifest. */
async function findDataFolder(storage: Storage, folder: string, name: string | undefined): Promise<string> {
  for (const candidate of name ? [`${folder}data/`, folder] : []) {
    if ((await storage.size(candidate + name)) !== undefined) return candidate;
  }
  return 'data/';
}
