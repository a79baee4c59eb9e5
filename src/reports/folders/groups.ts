// Reads the groups of a question from the indexes of one or more reports.
import { quotedString } from '@duckdb/node-api';
import type { Index } from '../folder-index/folder-index.js';
import { depthOf, type Grouping, groupOf, isFolder } from '../sql/grouping.js';
import { readTables } from '../sql/stored-tables.js';
import { select, type Workspace } from '../sql/workspace.js';

export interface Totals {
  objects: number;
  /** Null if the report has no sizes. */
  bytes: number | null;
}

export interface PricedTotals extends Totals {
  /** Null if the report has no sizes. */
  monthlyCost: number | null;
}

export interface GroupsQuestion extends Grouping {
  /** If given, only this many of the largest groups need be there. */
  top?: number;
}

const TEXT = 'Reading the folder index';
const NO_ROWS = `SELECT 0 AS report, 0 AS depth, '' AS folder, '' AS storage_class, 0 AS ranked,
  0 AS objects, 0 AS bytes, 0 AS own_objects, 0 AS own_bytes WHERE false`;

/**
 * Makes the view `groups (report, name, storage_class, objects, bytes)`, in which `report` is a position in `indexes`
 * and a group may have several rows. Where an index lacks small folders that the question is about, `scan` is asked
 * for tables that have them. A report for which it has none gets no rows. The view `whole` has the same columns, and
 * adds up to all that is under the prefix even if only the `top` groups are there.
 *
 * Returns what was read in the end for each report.
 */
export async function loadGroups(
  workspace: Workspace,
  indexes: Index[],
  question: GroupsQuestion,
  scan: (position: number) => Promise<Index | undefined>,
): Promise<(Index | undefined)[]> {
  const { prefix } = question;
  const [text, depth] = [quotedString(prefix), depthOf(prefix) + question.depth];
  const rowsOf = (some: Index[], report: string): string =>
    `SELECT (${report})::INTEGER AS report, * FROM ${readTables(some.map(({ paths }) => paths.totals as string))}
     WHERE depth <= ${depth} AND ${aboveOrBelow(prefix)}`;
  const rows = indexes.length > 0 ? rowsOf(indexes, 'file_index') : NO_ROWS;
  const lacking = await select<{ report: number }>(
    workspace,
    TEXT,
    `CREATE OR REPLACE TABLE folders AS ${rows}; ${reportsLacking(question)} ORDER BY report`,
  );

  const read: (Index | undefined)[] = [...indexes];
  for (const { report } of lacking) {
    const scanned = await scan(report);
    read[report] = scanned;
    await select(workspace, TEXT, `DELETE FROM folders WHERE report = ${report}`);
    if (scanned) await select(workspace, TEXT, `INSERT INTO folders ${rowsOf([scanned], `${report}`)}`);
  }

  // A folder at the full depth stands for all that is below it, and one above only for what is directly in it.
  const counted = (column: string): string => `if(depth = ${depth}, ${column}, own_${column}) AS ${column}`;
  await select(
    workspace,
    TEXT,
    `CREATE OR REPLACE VIEW groups AS
     SELECT report, ${isFolder(prefix) ? 'folder' : groupOf('folder', question)} AS name, storage_class,
       ${counted('objects')}, ${counted('bytes')}
     FROM folders WHERE starts_with(folder, ${text}) AND (depth = ${depth} OR own_objects > 0);
     CREATE OR REPLACE VIEW whole AS
     SELECT report, folder AS name, storage_class, objects, bytes FROM folders WHERE starts_with(folder, ${text})
     QUALIFY depth = min(depth) OVER (PARTITION BY report)`,
  );
  return read;
}

/** SQL for the folders above a prefix and below it. As a list and a range, it lets DuckDB skip most of a file. */
function aboveOrBelow(prefix: string): string {
  if (prefix === '') return 'true';
  const above = ['', ...[...prefix.matchAll(/\//g)].map(({ index }) => prefix.slice(0, index + 1))];
  const text = quotedString(prefix);
  const below = isFolder(prefix)
    ? `folder >= ${text} AND folder < ${quotedString(`${prefix.slice(0, -1)}0`)}`
    : `starts_with(folder, ${text})`;
  return `((${below}) OR folder IN (${above.map(quotedString)}))`;
}

/** SQL for the reports whose indexes cannot answer exactly. */
function reportsLacking({ prefix, depth, top }: GroupsQuestion): string {
  const text = quotedString(prefix);
  const enough = isFolder(prefix) && depth === 1 && top ? top : 'NULL';
  // Of the folders that the prefix lies in, the innermost that is kept tells what may be missing: subfolders, or the
  // names of its own objects, of which a prefix such as logs/2026- picks some.
  const innermost = `SELECT report, folder, ranked, own_objects FROM folders
    WHERE starts_with(${text}, folder) QUALIFY depth = max(depth) OVER (PARTITION BY report)`;
  return `SELECT report FROM folders
      WHERE starts_with(folder, ${text}) AND depth < ${depthOf(prefix) + depth} AND ranked IS NOT NULL
        AND (ranked >= ${enough}) IS NOT TRUE
    UNION
    SELECT report FROM (${innermost})
      WHERE folder <> ${text} AND (ranked IS NOT NULL OR (own_objects > 0 AND NOT contains(${text}[length(folder) + 1:], '/')))`;
}
