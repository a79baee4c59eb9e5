// What a folder browser shows: one folder's subfolders by pages, and the largest folders at any depth.
import { quotedString } from '@duckdb/node-api';
import { PermanentError, UsageError } from '../../base/errors.js';
import { type Index, withIndexWorkspace } from '../folder-index/folder-index.js';
import { LARGE_SHARE } from '../folder-index/tables.js';
import { FOLDER_SORTS, requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { groupingOf, isFolder } from '../sql/grouping.js';
import { readTables } from '../sql/stored-tables.js';
import { select, type Workspace } from '../sql/workspace.js';
import { loadGroups, type PricedTotals, type Totals } from './groups.js';
import { checkPrices, type Prices, pricedSums } from './prices.js';
import { entryAt, openIndexes, requireScan, type Timeline, type TimelineEntry } from './timeline.js';

export interface LargestFoldersOptions extends WorkspaceOptions, Prices {
  /** The time of the report, as `listReports` gives it. By default, the newest. */
  time?: Date;
  /** Empty, or ending in a slash. */
  prefix?: string;
  limit?: number;
}

export interface FolderPageOptions extends LargestFoldersOptions {
  /** The time of a report to compare with. */
  earlier?: Date;
  /** Names ascend and the others descend, unless `reverse`. */
  sort?: (typeof FOLDER_SORTS)[number];
  reverse?: boolean;
  offset?: number;
}

export interface Folder extends PricedTotals {
  prefix: string;
  /** In the report that it is compared with. */
  earlier?: Totals;
}

/** A folder with all that is below it. */
export interface FolderPage extends Folder {
  time: Date;
  /** Its subfolders, and under its own prefix the objects that are directly in it. */
  folders: Folder[];
  /** How many there are on all pages. Null if there are more than this page shows, and counting them needs a scan. */
  total: number | null;
}

const TEXT = 'Adding up';

export function listFolders(timeline: Timeline, options: FolderPageOptions = {}): Promise<FolderPage> {
  const { sort = 'bytes', reverse = false, offset = 0, earlier } = options;
  const { prefix, limit } = check(options);
  if (!FOLDER_SORTS.includes(sort))
    throw new UsageError(`Folders can be sorted by ${FOLDER_SORTS.join(', ')}.`);
  if (sort === 'growth' && !earlier)
    throw new UsageError('Sorting by growth needs an earlier report to compare with.');
  if (offset !== 0) requirePositiveIntegers({ offset });
  const entry = entryAt(timeline, options.time);
  const entries = earlier ? [entry, entryAt(timeline, earlier)] : [entry];

  return withIndexWorkspace(options, async (workspace) => {
    const indexes = await requireIndexes(workspace, timeline, entries);
    const [hasSizes = false, hadSizes] = indexes.map(({ facts }) => facts.hasSizes);
    const inReport = (at: number, suffix: string): string =>
      ['objects', 'bytes']
        .map((column) => `if(report = ${at}, ${column}, 0) AS ${column}${suffix}`)
        .join(', ');
    const before = earlier
      ? `, {objects: coalesce(sum(objects_then), 0), bytes: ${hadSizes ? 'coalesce(sum(bytes_then), 0)' : 'NULL'}} AS earlier`
      : '';
    const sums = (name: string, rows: string): string =>
      `SELECT ${name} AS prefix, ${pricedSums(hasSizes, options)} ${before}
       FROM (SELECT name, storage_class, ${inReport(0, '')}, ${inReport(1, '_then')} FROM ${rows})`;

    const grouping = { prefix, depth: 1 };
    const top = sort === 'bytes' && !reverse && !earlier ? offset + limit : undefined;
    await loadGroups(workspace, indexes, { ...grouping, top }, (at) =>
      requireScan(workspace, timeline, entries[at] as TimelineEntry, grouping),
    );
    const [down, up] = reverse ? ['ASC', 'DESC'] : ['DESC', 'ASC'];
    const order = {
      bytes: `bytes ${down}, objects ${down},`,
      objects: `objects ${down},`,
      cost: `"monthlyCost" ${down},`,
      growth: `bytes - earlier.bytes ${down}, objects - earlier.objects ${down},`,
      name: '',
    }[sort];
    const folders = await select<Folder>(
      workspace,
      TEXT,
      `FROM (${sums('name', 'groups')} GROUP BY name) ORDER BY ${order} prefix ${up} LIMIT ${limit} OFFSET ${offset}`,
    );
    const [whole] = await select<Folder>(workspace, TEXT, sums(quotedString(prefix), 'whole'));
    const [listed] = await select<{ groups: number; objects: number }>(
      workspace,
      TEXT,
      'SELECT count(DISTINCT name) AS groups, coalesce(sum(objects) FILTER (report = 0), 0) AS objects FROM groups',
    );
    const total = listed?.objects === whole?.objects ? (listed?.groups ?? 0) : null;
    return { ...(whole as Folder), time: entry.time, folders, total };
  });
}

/**
 * The largest folders below a prefix, each with all that is below it. Where an index lacks small folders, the list
 * ends before those that one of them might have outranked.
 */
export function largestFolders(timeline: Timeline, options: LargestFoldersOptions = {}): Promise<Folder[]> {
  const { prefix, limit } = check(options);
  const entry = entryAt(timeline, options.time);
  return withIndexWorkspace(options, async (workspace) => {
    const [{ facts, paths }] = (await requireIndexes(workspace, timeline, [entry])) as [Index];
    const rows = `${readTables([paths.totals as string])} WHERE starts_with(folder, ${quotedString(prefix)})`;
    return select<Folder>(
      workspace,
      TEXT,
      `SELECT folder AS prefix, ${pricedSums(facts.hasSizes, options)} FROM ${rows} AND folder <> ${quotedString(prefix)}
       GROUP BY folder HAVING sum(bytes) >= ${facts.bytes * LARGE_SHARE} OR NOT EXISTS (FROM ${rows} AND ranked IS NOT NULL)
       ORDER BY 3 DESC, 2 DESC, 1 LIMIT ${limit}`,
    );
  });
}

function check(options: LargestFoldersOptions): { prefix: string; limit: number } {
  const { prefix } = groupingOf(options);
  const { limit = 50 } = options;
  if (!isFolder(prefix)) throw new UsageError("A folder's prefix ends in a slash.");
  requirePositiveIntegers({ limit });
  checkPrices(options);
  return { prefix, limit };
}

async function requireIndexes(
  workspace: Workspace,
  timeline: Timeline,
  entries: TimelineEntry[],
): Promise<Index[]> {
  return (await openIndexes(workspace, timeline, entries)).map(({ entry, index, problem }) => {
    if (index) return index;
    throw new PermanentError(`Nothing is known of ${entry.time.toISOString()}: ${problem}.`);
  });
}
