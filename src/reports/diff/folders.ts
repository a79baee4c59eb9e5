import { quotedString } from '@duckdb/node-api';
import { requirePositiveIntegers } from '../options.js';
import { type Grouping, groupingOf, groupOf } from '../sql/grouping.js';
import { select, type Workspace } from '../sql/workspace.js';

export interface FolderChangesOptions extends Partial<Grouping> {
  /** How many folders to name. */
  top?: number;
}

export interface FolderChanges {
  /** The folders in which something changed. Those that grew or shrank most come first. */
  folders: {
    prefix: string;
    added: number;
    removed: number;
    changed: number;
    /** In bytes. Null if a report has no sizes. */
    growth: number | null;
  }[];
  /** How many more there are. */
  otherFolders: number;
}

/** Adds up a diff's table `changes`. */
export async function changesByFolder(
  workspace: Workspace,
  hasSizes: boolean,
  options: FolderChangesOptions,
): Promise<FolderChanges> {
  const { top = 20 } = options;
  const grouping = groupingOf(options);
  requirePositiveIntegers({ top });
  const counts = ['added', 'removed', 'changed'].map(
    (change) => `count(*) FILTER (change = '${change}') AS ${change}`,
  );
  const rows = await select<FolderChanges['folders'][number] & { folders: number }>(
    workspace,
    'Adding up the folders',
    `SELECT *, count(*) OVER () AS folders
     FROM (SELECT ${groupOf('key', grouping)} AS prefix, ${counts.join(', ')}, ${hasSizes ? 'sum(growth)' : 'NULL::BIGINT'} AS growth
           FROM changes WHERE starts_with(key, ${quotedString(grouping.prefix)})
             AND (change IN ('added', 'removed', 'changed') OR changes.growth <> 0) GROUP BY 1)
     WHERE added + removed + changed > 0 OR growth <> 0
     ORDER BY abs(growth) DESC, added + removed + changed DESC, prefix LIMIT ${top}`,
  );
  return {
    folders: rows.map(({ folders: _, ...row }) => row),
    otherFolders: (rows[0]?.folders ?? 0) - rows.length,
  };
}
