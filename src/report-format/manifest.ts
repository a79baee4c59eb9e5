export const MANIFEST_FILE = 'manifest.json';
export const CHECKSUM_FILE = 'manifest.checksum';
/** Our own facts about a report. They cannot go in the manifest: some readers refuse unknown members. */
export const DETAILS_FILE = 'stocktake.json';

/** What an incremental run leaves for the next. */
export const CELLS_FILE = 'stocktake-cells.json';

export const VERSIONS = ['current', 'all'] as const;

/** Which objects a report covers. All reports of one configuration id have the same scope. */
export interface Scope {
  /** A source's name in the workers' settings, or its URL without credentials. */
  source: string;
  bucket: string;
  prefix: string;
  versions: (typeof VERSIONS)[number];
}

export interface ManifestFile {
  key: string;
  size: number;
  MD5checksum: string;
}

export interface Manifest {
  sourceBucket: string;
  destinationBucket: string;
  version: string;
  creationTimestamp: string;
  fileFormat: string;
  fileSchema: string;
  files: ManifestFile[];
}

export interface ReportDetails {
  version: 1;
  scope: Scope;
  objects: number;
  /** The sum of the objects' sizes, if the source has them. */
  objectBytes?: number;
  asOf?: string;
  /** The number of rows in each of the manifest's files, in the same order. */
  rows: number[];
}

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
