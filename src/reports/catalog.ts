import pMap from 'p-map';
import { isDatedAhead } from '../report-format/dates.js';
import { CHECKSUM_FILE, type ReportDetails } from '../report-format/manifest.js';
import type { Storage } from '../storage/storage.js';
import { DamagedReportError } from './damage.js';
import { readDetails } from './manifest.js';
import { newestFirst, takenAt } from './times.js';

/** Requests for small files in flight at once. */
export const LOOKUPS_AT_ONCE = 16;

/** Yandex puts a colon between hour and minute. */
const DATED_FOLDER = /^(\d{4}-\d\d-\d\d)T(\d\d)[-:](\d\d)Z\/$/;

export interface DatedFolder {
  /** Relative to the configuration's folder, with its final slash. */
  folder: string;
  time: Date;
}

/** Its `time` is the exact one, if the report records that. */
export interface ListedReport extends DatedFolder {
  details?: ReportDetails;
}

/** The folders of a configuration's reports, finished or not, latest name first. */
export async function listDatedFolders(configuration: Storage): Promise<DatedFolder[]> {
  return datedFolders(await configuration.listFolders(''));
}

/** Those of the names that are dates, latest first. */
export function datedFolders(names: string[]): DatedFolder[] {
  return names
    .map((name) => `${name}/`)
    .filter((folder) => DATED_FOLDER.test(folder))
    .map((folder) => ({ folder, time: new Date(folder.replace(DATED_FOLDER, '$1T$2:$3Z')) }))
    .filter(({ time }) => !Number.isNaN(time.getTime()))
    .sort((a, b) => b.time.getTime() - a.time.getTime());
}

export async function isFinished(configuration: Storage, folder: string): Promise<boolean> {
  return (await configuration.size(folder + CHECKSUM_FILE)) !== undefined;
}

/** Undefined if the report is not finished. It reads no manifest and no data. */
export async function describeReport(
  configuration: Storage,
  dated: DatedFolder,
): Promise<ListedReport | undefined> {
  if (!(await isFinished(configuration, dated.folder))) return undefined;
  try {
    const details = await readDetails(configuration, dated.folder);
    return { folder: dated.folder, time: takenAt(dated.time, details), details };
  } catch (error) {
    if (error instanceof DamagedReportError) return dated;
    throw error;
  }
}

/** A configuration's finished reports, newest first, and those dated in the future last. */
export async function listReports(
  configuration: Storage,
  describe = describeReport,
): Promise<ListedReport[]> {
  const folders = await listDatedFolders(configuration);
  const reports = await pMap(folders, (dated) => describe(configuration, dated), {
    concurrency: LOOKUPS_AT_ONCE,
  });
  return newestFirst(reports.filter((report) => report !== undefined));
}

/** The first of `listReports` and the ones dated in the future, found without reading about every report. */
export async function listNewestReports(configuration: Storage): Promise<ListedReport[]> {
  const reports: ListedReport[] = [];
  for (const dated of await listDatedFolders(configuration)) {
    // A job begins before the end of the minute that names its folder.
    const latestStart = dated.time.getTime() + 60_000;
    if (reports.some((report) => !isDatedAhead(report) && report.time.getTime() >= latestStart)) break;
    const report = await describeReport(configuration, dated);
    if (report) reports.push(report);
  }
  return newestFirst(reports).filter((report, index) => index === 0 || isDatedAhead(report));
}
