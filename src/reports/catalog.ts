import pMap from 'p-map';
import { CHECKSUM_FILE, type ReportDetails } from '../report-format/manifest.js';
import type { Storage } from '../storage/storage.js';
import { DamagedReportError, readDetails } from './manifest.js';

/** Requests for small files in flight at once. */
export const LOOKUPS_AT_ONCE = 16;

/** Yandex puts a colon between hour and minute. */
const DATED_FOLDER = /^(\d{4}-\d\d-\d\d)T(\d\d)[-:](\d\d)Z\/$/;

export interface DatedFolder {
  /** Relative to the configuration's folder, with its final slash. */
  folder: string;
  time: Date;
}

export interface ListedReport extends DatedFolder {
  details?: ReportDetails;
}

/** The folders of a configuration's reports, finished or not, newest first. */
export async function listDatedFolders(configuration: Storage): Promise<DatedFolder[]> {
  return (await configuration.listFolders(''))
    .map((name) => `${name}/`)
    .filter((folder) => DATED_FOLDER.test(folder))
    .map((folder) => ({ folder, time: new Date(folder.replace(DATED_FOLDER, '$1T$2:$3Z')) }))
    .filter(({ time }) => !Number.isNaN(time.getTime()))
    .sort((a, b) => b.time.getTime() - a.time.getTime());
}

export async function isFinished(configuration: Storage, folder: string): Promise<boolean> {
  return (await configuration.size(folder + CHECKSUM_FILE)) !== undefined;
}

/** A configuration's finished reports, newest first. It reads no manifest and no data. */
export async function listReports(configuration: Storage): Promise<ListedReport[]> {
  const describe = async (dated: DatedFolder): Promise<ListedReport[]> => {
    if (!(await isFinished(configuration, dated.folder))) return [];
    try {
      return [{ ...dated, details: await readDetails(configuration, dated.folder) }];
    } catch (error) {
      if (error instanceof DamagedReportError) return [dated];
      throw error;
    }
  };
  return (
    await pMap(await listDatedFolders(configuration), describe, { concurrency: LOOKUPS_AT_ONCE })
  ).flat();
}
