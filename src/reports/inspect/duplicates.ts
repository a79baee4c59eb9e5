import { DamagedReportError } from '../damage.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { type Report, requireColumns } from '../report.js';
import { isCurrent } from '../sql/conditions.js';
import { loadReport } from '../sql/view.js';
import { select, withWorkspace } from '../sql/workspace.js';

export interface DuplicatesOptions extends WorkspaceOptions {
  /** How many sets to describe. */
  top?: number;
  /** How many keys to name in each. */
  keys?: number;
}

/** Objects with the same ETag and size. */
export interface DuplicateSet {
  eTag: string;
  size: number;
  copies: number;
  wastedBytes: number;
  keys: string[];
}

interface DuplicateTotals {
  sets: number;
  /** The objects that could go, leaving one of each set. */
  extraCopies: number;
  wastedBytes: number;
}

export interface Duplicates extends DuplicateTotals {
  manifest: string;
  largest: DuplicateSet[];
}

/** Looks among current objects that are not empty. */
export function findDuplicates(report: Report, options: DuplicatesOptions = {}): Promise<Duplicates> {
  const { top = 20, keys = 10 } = options;
  requirePositiveIntegers({ top, keys });
  requireColumns(report, ['Size', 'ETag'], 'finding duplicates');
  const candidates = `(FROM inventory WHERE ${isCurrent(report)} AND size > 0 AND e_tag <> '')`;
  return withWorkspace(options, async (workspace) => {
    await loadReport(workspace, 'inventory', report);
    const [totals] = await select<DuplicateTotals>(
      workspace,
      'Finding duplicates',
      `CREATE TABLE sets AS
         SELECT e_tag, size, count(*) AS copies, (count(*) - 1)::HUGEINT * size AS wasted
         FROM ${candidates} GROUP BY e_tag, size HAVING count(*) > 1;
       SELECT count(*) AS sets, coalesce(sum(copies - 1), 0) AS "extraCopies",
         coalesce(sum(wasted), 0) AS "wastedBytes" FROM sets`,
    );
    const sets = await select<DuplicateSet & { distinctKeys: number }>(
      workspace,
      'Collecting their keys',
      `SELECT e_tag AS "eTag", size, copies, wasted AS "wastedBytes",
         min(key, ${keys}) AS keys, count(DISTINCT key) AS "distinctKeys"
       FROM ${candidates} JOIN (FROM sets ORDER BY wasted DESC, e_tag, size LIMIT ${top}) USING (e_tag, size)
       GROUP BY ALL ORDER BY wasted DESC, e_tag, size`,
    );
    const largest = sets.map(({ distinctKeys, ...set }) => {
      // Someone might delete the only copy of an object that seems to be its own duplicate.
      if (distinctKeys === set.copies) return set;
      throw new DamagedReportError([{ file: report.url, problem: 'an object is listed twice' }]);
    });
    return { manifest: report.url, ...(totals as DuplicateTotals), largest };
  });
}
