import { type FieldName, fieldsNamed } from '../report-format/fields.js';
import { checkOrder, checkOverlap, checkScopes, type KeySpan } from './diff-guard.js';
import { type KeyListOptions, type WrittenList, writeKeyList } from './key-list.js';
import { DamagedReportError } from './manifest.js';
import { findRepeats } from './repeats.js';
import { hasColumn, type Report, requireColumns } from './report.js';
import { columnOrNull, isCurrent, loadReport } from './view.js';
import { select, type Workspace, type WorkspaceOptions, withWorkspace } from './workspace.js';

export type Change = 'added' | 'removed' | 'changed';

export interface DiffOptions extends WorkspaceOptions {
  /** The fields in which a difference makes an object changed. */
  compare?: FieldName[];
  /** Compare reports that do not seem to be of the same objects. */
  force?: boolean;
  list?: KeyListOptions;
}

export interface Diff extends Record<Change | 'unchanged', number> {
  old: string;
  new: string;
  /** If this is empty, the reports have no field in common that could show a change. */
  compared: FieldName[];
  /** The sizes in the new report, or for removed objects in the old. Null if it has none. */
  bytes: Record<Change, number | null>;
  /** The first few keys of each kind. */
  examples: Record<Change, string[]>;
  list?: WrittenList;
}

interface Tally extends KeySpan {
  change: Change | 'unchanged';
  bytes: number | null;
  examples: string[] | null;
}

const EXAMPLES = 5;

/** Compares the current objects of two reports by key. */
export function diffReports(old: Report, next: Report, options: DiffOptions = {}): Promise<Diff> {
  const { force, list, compare = comparableFields(old, next) } = options;
  for (const report of [old, next]) requireColumns(report, compare, 'this comparison');
  if (list?.changes.includes('changed') && compare.length === 0) {
    for (const report of [old, next]) requireColumns(report, ['Size', 'ETag'], 'a list of changed objects');
  }
  if (!force) checkScopes(old, next);
  if (!force && list?.changes.includes('removed')) checkOrder(old, next);

  return withWorkspace(options, async (workspace) => {
    for (const [view, report] of Object.entries({ old_report: old, new_report: next })) {
      await loadReport(workspace, view, report);
      const repeats = list ? await findRepeats(workspace, view, report) : [];
      if (repeats.length > 0) throw new DamagedReportError(repeats);
    }
    const tallies = await tallyChanges(workspace, old, next, compare);
    const of = (...changes: Tally['change'][]): Tally[] =>
      tallies.filter(({ change }) => changes.includes(change));
    const spans = { shared: of('changed', 'unchanged'), removed: of('removed'), added: of('added') };
    if (!force) checkOverlap(old, next, spans, list !== undefined);

    const each = <T>(value: (tally: Tally | undefined, report: Report) => T): Record<Change, T> => ({
      added: value(of('added')[0], next),
      removed: value(of('removed')[0], old),
      changed: value(of('changed')[0], next),
    });
    return {
      old: old.url,
      new: next.url,
      ...each((tally) => tally?.objects ?? 0),
      unchanged: of('unchanged')[0]?.objects ?? 0,
      compared: compare,
      bytes: each((tally, report) => (hasColumn(report, 'size') ? (tally?.bytes ?? 0) : null)),
      examples: each((tally) => tally?.examples ?? []),
      list: list && (await writeKeyList(workspace, old, next, list)),
    };
  });
}

/** A copy in another store has another time, so times count only where there are no ETags to go by. */
function comparableFields(old: Report, next: Report): FieldName[] {
  const inBoth = (...names: FieldName[]): FieldName[] =>
    fieldsNamed(names).flatMap(({ name, column }) =>
      hasColumn(old, column) && hasColumn(next, column) ? [name] : [],
    );
  return inBoth('Size', inBoth('ETag').length > 0 ? 'ETag' : 'LastModifiedDate');
}

/** Makes the view `changes`, with a row for each key in either report, and counts each kind. */
function tallyChanges(
  workspace: Workspace,
  old: Report,
  next: Report,
  compare: FieldName[],
): Promise<Tally[]> {
  const fields = fieldsNamed(compare);
  const side = (view: string, report: Report): string => {
    // Yandex keeps microseconds, which the others cut off.
    const values = fields.map(
      ({ column, type }) => `, ${type === 'timestamp' ? `epoch_us(${column}) // 1000` : column} AS ${column}`,
    );
    const size = compare.includes('Size') ? '' : `, ${columnOrNull(report, 'size')}::BIGINT AS size`;
    return `(SELECT key ${values.join('')} ${size} FROM ${view} WHERE ${isCurrent(report)})`;
  };
  const differs =
    fields.map(({ column }) => `o.${column} IS DISTINCT FROM n.${column}`).join(' OR ') || 'false';
  return select<Tally>(
    workspace,
    'Comparing',
    `CREATE VIEW changes AS
       SELECT coalesce(n.key, o.key) AS key, if(n.key IS NULL, o.size, n.size) AS size,
         CASE WHEN o.key IS NULL THEN 'added' WHEN n.key IS NULL THEN 'removed'
           WHEN ${differs} THEN 'changed' ELSE 'unchanged' END AS change
       FROM ${side('old_report', old)} o FULL JOIN ${side('new_report', next)} n ON o.key = n.key;
     SELECT change, count(*) AS objects, sum(size) AS bytes, min(key) AS first, max(key) AS last,
       min(if(change = 'unchanged', NULL, key), ${EXAMPLES}) AS examples
     FROM changes GROUP BY change`,
  );
}
