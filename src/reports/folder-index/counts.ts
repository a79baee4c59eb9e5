// The one pass over a report's rows that the folder index is made from.
import { rm } from 'node:fs/promises';
import { quotedString } from '@duckdb/node-api';
import type { DataFile, Report } from '../report.js';
import { columnOrNull } from '../sql/conditions.js';
import { type Grouping, groupOf } from '../sql/grouping.js';
import { loadReport } from '../sql/view.js';
import { select, type Workspace } from '../sql/workspace.js';

/** Each band holds what is below its limit and not in an earlier one. The index stores their numbers, from 1. */
export type Bands = [limit: number, name: string][];

const DAY_MS = 86_400_000;
export const AGES: Bands = [
  [7 * DAY_MS, 'under 7 days'],
  [30 * DAY_MS, '7 to 30 days'],
  [90 * DAY_MS, '30 to 90 days'],
  [365 * DAY_MS, '90 days to 1 year'],
  [3 * 365 * DAY_MS, '1 to 3 years'],
  [Infinity, '3 years or more'],
];
export const SIZES: Bands = [
  [1, 'empty'],
  [2 ** 17, 'under 128 KiB'],
  [2 ** 20, '128 KiB to 1 MiB'],
  [2 ** 24, '1 to 16 MiB'],
  [2 ** 27, '16 to 128 MiB'],
  [2 ** 30, '128 MiB to 1 GiB'],
  [Infinity, '1 GiB or more'],
];
export const VERSION_STATES = { current: 1, old: 2, deleteMarker: 3 };

/** Data files are read about this much at a time, so that a report in S3 need not fit on the disk. */
const BATCH_BYTES = 2 ** 30;

/**
 * A key's folder, with a dot before it and no slash after: twice as fast as a regular expression. The dot tells the
 * folder `/` from none. `withSlashes` puts this right once the rows have been added up.
 */
const MARKED_FOLDER = "parse_dirpath('.' || key, 'forward_slash')";

function withSlashes(counts: string): string {
  return `SELECT * REPLACE (if(folder = '', '', folder[2:] || '/') AS folder) FROM (${counts})`;
}

/**
 * Makes the table `counts`: the objects and bytes for each folder, storage class, age, size and version state.
 * An object counts in the folder that it is directly in or, given a grouping, in its group. A combination may have
 * several rows, so the tables of different data files can simply be put together.
 */
export async function countObjects(workspace: Workspace, report: Report, grouping?: Grouping): Promise<void> {
  const column = (name: string): string => columnOrNull(report, name);
  const takenAgo = (ms: number): string =>
    `'${new Date(report.time.getTime() - ms).toISOString()}'::TIMESTAMPTZ`;
  const counts = `SELECT ${grouping ? groupOf('key', grouping) : MARKED_FOLDER} AS folder,
      ${column('storage_class')}::VARCHAR AS storage_class,
      ${bandNumber(column('last_modified_date'), AGES, (limit) => `> ${takenAgo(limit)}`)} AS age,
      ${bandNumber(column('size'), SIZES, (limit) => `< ${limit}`)} AS size_band,
      CASE WHEN ${column('is_delete_marker')} THEN ${VERSION_STATES.deleteMarker}
        WHEN NOT ${column('is_latest')} THEN ${VERSION_STATES.old} ELSE ${VERSION_STATES.current} END::TINYINT AS state,
      count(*) AS objects, coalesce(sum(${column('size')}::BIGINT), 0) AS bytes
    FROM inventory ${grouping?.prefix ? `WHERE starts_with(key, ${quotedString(grouping.prefix)})` : ''}
    GROUP BY ALL`;
  for (const [index, files] of inBatches(report.files).entries()) {
    const sql = `${index === 0 ? 'CREATE TABLE counts AS' : 'INSERT INTO counts'} ${grouping ? counts : withSlashes(counts)}`;
    const meanwhile = (): Promise<unknown> => select(workspace, 'Reading the report', sql);
    const directory = await loadReport(workspace, 'inventory', { ...report, files }, { meanwhile });
    await rm(directory, { recursive: true });
  }
}

/** There is always one batch, if only an empty one. */
function inBatches(files: DataFile[]): DataFile[][] {
  const batches: DataFile[][] = [[]];
  let bytes = 0;
  for (const file of files) {
    if (bytes >= BATCH_BYTES) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(file);
    bytes += file.size;
  }
  return batches;
}

function bandNumber(value: string, bands: Bands, within: (limit: number) => string): string {
  const cases = bands.map(
    ([limit], index) =>
      `WHEN ${value} ${limit === Infinity ? 'IS NOT NULL' : within(limit)} THEN ${index + 1}`,
  );
  return `CASE ${cases.join(' ')} END::TINYINT`;
}
