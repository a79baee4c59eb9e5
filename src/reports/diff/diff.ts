import { quotedString } from '@duckdb/node-api';
import { UsageError } from '../../base/errors.js';
import { type FieldName, fieldsNamed, parseFieldName } from '../../report-format/fields.js';
import { DamagedReportError } from '../damage.js';
import type { WorkspaceOptions } from '../options.js';
import { hasColumn, type Report, requireColumns } from '../report.js';
import { columnOrNull, eTagsDiffer, isCurrent } from '../sql/conditions.js';
import { type KeyListOptions, type WrittenList, writeKeyList } from '../sql/key-list.js';
import { findRepeats } from '../sql/repeats.js';
import { loadReport } from '../sql/view.js';
import { select, type Workspace, withWorkspace } from '../sql/workspace.js';
import { changesByFolder, type FolderChanges, type FolderChangesOptions } from './folders.js';
import {
  areOfOneKind,
  checkOrder,
  checkOverlap,
  checkScopes,
  checkSourceKinds,
  type KeySpan,
} from './guard.js';

const CHANGES = ['added', 'removed', 'changed'] as const;

export type Change = (typeof CHANGES)[number];

export interface ListOptions extends KeyListOptions {
  changes: Change[];
  /** The bucket that a Batch Operations manifest names, if not the one that holds the objects. */
  bucket?: string;
}

export interface DiffOptions extends WorkspaceOptions {
  /** The fields in which a difference makes an object changed. */
  compare?: FieldName[];
  /** Compare reports that do not seem to be of the same objects. */
  force?: boolean;
  list?: ListOptions;
  /** Also add up the changes in each folder. */
  byFolder?: FolderChangesOptions;
}

export interface Diff extends Record<Change | 'unchanged', number> {
  old: string;
  new: string;
  /** If this is empty, the reports have no field in common that could show a change. */
  compared: FieldName[];
  /** Those of the unchanged objects whose ETags are not comparable: one is missing, or of an upload in parts. */
  incomparable: number;
  /** The sizes in the new report, or for removed objects in the old. Null if it has none. */
  bytes: Record<Change, number | null>;
  /** The first few keys of each kind. */
  examples: Record<Change, string[]>;
  list?: WrittenList;
  byFolder?: FolderChanges;
}

interface Tally extends KeySpan {
  change: Change | 'unchanged' | 'incomparable';
  bytes: number | null;
  examples: string[] | null;
}

const EXAMPLES = 5;

/** Compares the current objects of two reports by key. */
export function diffReports(old: Report, next: Report, options: DiffOptions = {}): Promise<Diff> {
  const { force, list } = options;
  const compare = options.compare?.map(parseFieldName) ?? comparableFields(old, next);
  const bucket = list ? checkList(old, next, list) : '';
  for (const report of [old, next]) requireColumns(report, compare, 'this comparison');
  if (list?.changes.includes('changed') && compare.length === 0) {
    for (const report of [old, next]) requireColumns(report, ['Size', 'ETag'], 'a list of changed objects');
  }
  if (!force) checkScopes(old, next);
  if (!force && list) checkSourceKinds(old, next);

  return withWorkspace(options, async (workspace) => {
    for (const [view, report] of Object.entries({ old_report: old, new_report: next })) {
      await loadReport(workspace, view, report);
      const repeats = list ? await findRepeats(workspace, view, report) : [];
      if (repeats.length > 0) throw new DamagedReportError(repeats);
    }
    if (!force && list?.changes.includes('removed')) await checkOrder(workspace, 'old_report', old, next);
    const tallies = await tallyChanges(
      workspace,
      old,
      next,
      compare,
      list || options.byFolder ? 'TABLE' : 'VIEW',
    );
    const of = (...changes: Tally['change'][]): Tally[] =>
      tallies.filter(({ change }) => changes.includes(change));
    const spans = {
      shared: of('changed', 'unchanged', 'incomparable'),
      removed: of('removed'),
      added: of('added'),
    };
    if (!force) checkOverlap(old, next, spans, list !== undefined);

    const each = <T>(value: (tally: Tally | undefined, report: Report) => T): Record<Change, T> => ({
      added: value(of('added')[0], next),
      removed: value(of('removed')[0], old),
      changed: value(of('changed')[0], next),
    });
    const incomparable = of('incomparable')[0]?.objects ?? 0;
    const hasSizes = hasColumn(old, 'size') && hasColumn(next, 'size');
    const listed = `FROM changes WHERE change IN (${list?.changes.map(quotedString)})`;
    return {
      old: old.url,
      new: next.url,
      ...each((tally) => tally?.objects ?? 0),
      unchanged: (of('unchanged')[0]?.objects ?? 0) + incomparable,
      incomparable,
      compared: compare,
      bytes: each((tally, report) => (hasColumn(report, 'size') ? (tally?.bytes ?? 0) : null)),
      examples: each((tally) => tally?.examples ?? []),
      list: list && (await writeKeyList(workspace, listed, bucket, list)),
      byFolder: options.byFolder && (await changesByFolder(workspace, hasSizes, options.byFolder)),
    };
  });
}

/** Returns the bucket of the listed objects: the old one for those removed, and the new one for the rest. */
function checkList(
  old: Report,
  next: Report,
  { changes, format = 'rclone', path, bucket }: ListOptions,
): string {
  const known = changes?.length > 0 && changes.every((change) => CHANGES.includes(change));
  if (!known || !path || !['rclone', 'batch'].includes(format)) {
    throw new UsageError(
      `A list needs a path, some of the changes ${CHANGES.join(', ')}, and the format rclone or batch.`,
    );
  }
  const buckets = new Set(
    changes.map((change) => bucket ?? (change === 'removed' ? old : next).manifest.sourceBucket),
  );
  if (buckets.size === 1 || format === 'rclone') return [...buckets].join();
  throw new UsageError(
    'A Batch Operations manifest names one bucket, and these keys are in two. Choose with --bucket.',
  );
}

/**
 * A copy in another store has another time, so times count only where there are no ETags to go by. A row's time is
 * never its object's.
 */
function comparableFields(old: Report, next: Report): FieldName[] {
  const inBoth = (...names: FieldName[]): FieldName[] =>
    fieldsNamed(names).flatMap(({ name, column }) =>
      hasColumn(old, column) && hasColumn(next, column) ? [name] : [],
    );
  const byTime = inBoth('ETag').length === 0 && areOfOneKind(old, next);
  return inBoth('Size', byTime ? 'LastModifiedDate' : 'ETag');
}

/** Makes `changes`, with a row for each key in either report, and counts each kind. A table spares a second join. */
function tallyChanges(
  workspace: Workspace,
  old: Report,
  next: Report,
  compare: FieldName[],
  keptAs: 'TABLE' | 'VIEW',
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
  // Null if nothing differs but the ETags, and they are not comparable.
  const differs =
    fields
      .map(({ name, column }) =>
        name === 'ETag' ? eTagsDiffer('o.e_tag', 'n.e_tag') : `o.${column} IS DISTINCT FROM n.${column}`,
      )
      .join(' OR ') || 'false';
  return select<Tally>(
    workspace,
    'Comparing',
    `CREATE ${keptAs} changes AS
       SELECT coalesce(n.key, o.key) AS key, if(n.key IS NULL, o.size, n.size) AS size,
         coalesce(n.size, 0) - coalesce(o.size, 0) AS growth,
         CASE WHEN o.key IS NULL THEN 'added' WHEN n.key IS NULL THEN 'removed'
           ELSE CASE (${differs}) WHEN false THEN 'unchanged' WHEN true THEN 'changed' ELSE 'incomparable' END END AS change
       FROM ${side('old_report', old)} o FULL JOIN ${side('new_report', next)} n ON o.key = n.key;
     SELECT change, count(*) AS objects, sum(size) AS bytes, min(key) AS first, max(key) AS last,
       min(if(change = 'unchanged', NULL, key), ${EXAMPLES}) AS examples
     FROM changes GROUP BY change`,
  );
}
