// The names of a report's files and folders. Their contents are in schemas.ts, which is slower to load.
export { VERSIONS } from './fields.js';
export type { Manifest, ReportDetails, Scope } from './schemas.js';

export const MANIFEST_FILE = 'manifest.json';
export const CHECKSUM_FILE = 'manifest.checksum';
/** Our own facts about a report. They cannot go in the manifest: some readers refuse unknown members. */
export const DETAILS_FILE = 'stocktake.json';

/** What an incremental run leaves for the next. */
export const CELLS_FILE = 'stocktake-cells.json';
/** What the listing of a bucket leaves for the next. */
export const LANDMARKS_FILE = 'stocktake-landmarks.json';
/** Every file of our own that may lie beside a manifest. */
export const OWN_FILES = [CELLS_FILE, LANDMARKS_FILE, DETAILS_FILE];

/**
 * Where a configuration's folder indexes are kept. The name sorts before every date, so that a reader which takes
 * the last folder for the newest report never takes this one.
 */
export const INDEX_FOLDER = '.folder-index/';

const REPORT_FOLDER = /^(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)Z$/;

export function isReportFolder(name: string): boolean {
  return REPORT_FOLDER.test(name);
}

export function reportFolder(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace(':', '-')}Z`;
}

/** Where Hive finds a report's files, relative to the configuration's folder. */
export function symlinkKey(folder: string): string {
  return folder.replace(REPORT_FOLDER, 'hive/dt=$1-$2-$3/symlink.txt');
}
