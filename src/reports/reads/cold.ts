// `report cold`: the current objects that were neither read nor modified for some days.
import { quotedString } from '@duckdb/node-api';
import { UsageError } from '../../base/errors.js';
import type { Totals } from '../folders/groups.js';
import { checkPrices, costOf, GIB, type Prices } from '../folders/prices.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { hasColumn, type Report, requireColumns } from '../report.js';
import { columnOrNull, isCurrent } from '../sql/conditions.js';
import { type Grouping, groupingOf, groupOf } from '../sql/grouping.js';
import { type KeyListOptions, type WrittenList, writeKeyList } from '../sql/key-list.js';
import { loadReport } from '../sql/view.js';
import { select, type Workspace } from '../sql/workspace.js';
import { describeNoReads, type KeptReadsOptions } from './files.js';
import { checkCoverage, chooseDays, findMatchingPrefixes, joinCoverage } from './guard.js';
import { loadKeptReads, withReadsWorkspace } from './kept-reads.js';
import { matchReads } from './last-read.js';
import type { Coverage, Span } from './log-coverage.js';
import { ColdRefusal } from './refusal.js';

export interface ColdOptions extends WorkspaceOptions, KeptReadsOptions, Partial<Grouping>, Prices {
  days: number;
  /** How many prefixes to name. */
  top?: number;
  /** The milliseconds for which the logs may have no request. By default, their own traffic tells. */
  maxSilence?: number;
  /** Answer even if hardly any read names a key of the report. */
  force?: boolean;
  /** Writes the cold keys. `bucket` is for a Batch Operations manifest, if not the report's. */
  list?: KeyListOptions & { bucket?: string };
}

/** The cold objects, `of` all the current ones. */
export interface ColdTotals extends Totals {
  monthlyCost: number | null;
  of: Totals;
}

export interface Cold extends ColdTotals {
  manifest: string;
  bucket: string;
  time: Date;
  /** The days that the logs cover. Later reads that are kept count too. */
  since: Date;
  until: Date;
  /** The prefixes with the most cold bytes. Objects in no folder are under the empty one. */
  byPrefix: (ColdTotals & { name: string })[];
  otherPrefixes: ColdTotals;
  list?: WrittenList;
}

const TEXT = 'Finding cold objects';

/** Throws a ColdRefusal if the logs cannot tell. */
export async function findCold(report: Report, options: ColdOptions): Promise<Cold> {
  const { days, top = 20, maxSilence, force, list } = options;
  const grouping = groupingOf(options);
  checkOptions(options);
  requireColumns(report, ['LastModifiedDate'], 'finding cold objects');

  return withReadsWorkspace(options, async (workspace) => {
    const kept = await loadKeptReads(workspace, report, options);
    if (kept.files.length === 0) throw new ColdRefusal('no-reads', describeNoReads(kept));
    const spans = joinCoverage(kept.coverage.values());
    const span = chooseDays(report, spans, days);
    checkCoverage(spans, span, maxSilence);

    await loadObjects(workspace, report, span);
    if (!force) {
      const prefixes = await findMatchingPrefixes(workspace, report, timeSql(span[0]));
      checkCoverage(
        joinCoverage(prefixes.map((prefix) => kept.coverage.get(prefix) as Coverage)),
        span,
        maxSilence,
      );
    }
    await selectCold(workspace, report, grouping.prefix, span);
    const bucket = report.manifest.sourceBucket;
    return {
      manifest: report.url,
      bucket,
      time: report.time,
      since: new Date(span[0]),
      until: new Date(span[1]),
      ...(await addUp(workspace, report, grouping, top, options)),
      list: list && (await writeKeyList(workspace, 'FROM cold', list.bucket ?? bucket, list)),
    };
  });
}

function checkOptions(options: ColdOptions): void {
  const { days, top = 1, maxSilence = 1, list } = options;
  requirePositiveIntegers({ days, top, maxSilence });
  checkPrices(options);
  if (list && !(list.path && ['rclone', 'batch'].includes(list.format ?? 'rclone')))
    throw new UsageError('A list needs a path, and the format rclone or batch.');
}

/** Makes the table `objects` and the view `matched_reads`. An object with no time is not known to be old. */
async function loadObjects(workspace: Workspace, report: Report, [since]: Span): Promise<void> {
  await loadReport(workspace, 'inventory', report);
  await select(
    workspace,
    'Reading the report',
    `CREATE TABLE objects AS
     SELECT key, ${columnOrNull(report, 'size')}::BIGINT AS size,
       ${columnOrNull(report, 'storage_class')}::VARCHAR AS storage_class,
       (last_modified_date < ${timeSql(since)}) IS TRUE AS is_old
     FROM inventory WHERE ${isCurrent(report)}`,
  );
  await matchReads(workspace, 'objects');
}

/**
 * Makes the table `cold`. The report knows of the writes before it, and the logs may know of later ones. A key that a
 * faulty report lists twice is cold only if both rows are old.
 */
async function selectCold(
  workspace: Workspace,
  report: Report,
  prefix: string,
  [since]: Span,
): Promise<void> {
  await select(
    workspace,
    TEXT,
    `CREATE VIEW asked AS FROM objects WHERE starts_with(key, ${quotedString(prefix)});
     CREATE TABLE cold AS FROM asked ANTI JOIN (
       SELECT key FROM matched_reads WHERE last_read >= ${timeSql(since)} OR last_write >= ${timeSql(report.time.getTime())}
       UNION ALL SELECT key FROM asked WHERE NOT is_old
     ) USING (key) WHERE is_old`,
  );
}

async function addUp(
  workspace: Workspace,
  report: Report,
  grouping: Grouping,
  top: number,
  prices: Prices,
): Promise<Pick<Cold, keyof ColdTotals | 'byPrefix' | 'otherPrefixes'>> {
  const ifSizes = (sql: string): string => (hasColumn(report, 'size') ? `coalesce(${sql}, 0)` : 'NULL');
  const sums = `coalesce(sum(cold_objects), 0) AS objects, ${ifSizes('sum(cold_bytes)')} AS bytes,
    ${ifSizes(costOf(`cold_bytes / ${GIB}`, prices))} AS "monthlyCost",
    {objects: coalesce(sum(all_objects), 0), bytes: ${ifSizes('sum(all_bytes)')}} AS "of"`;
  const grouped = (table: string, kind: string): string =>
    `SELECT ${groupOf('key', grouping)} AS name, storage_class, count(*) AS ${kind}_objects, sum(size) AS ${kind}_bytes
     FROM ${table} GROUP BY ALL`;
  const query = <Row>(sql: string): Promise<Row[]> => select<Row>(workspace, TEXT, sql);
  const byPrefix = await query<Cold['byPrefix'][number]>(
    `CREATE TABLE groups AS
       ${grouped('asked', 'all')} UNION ALL BY NAME ${grouped('cold', 'cold')};
     CREATE TABLE largest AS
       SELECT name, ${sums} FROM groups GROUP BY name ORDER BY bytes DESC, objects DESC, name LIMIT ${top};
     FROM largest ORDER BY bytes DESC, objects DESC, name`,
  );
  const [all] = await query<ColdTotals>(`SELECT ${sums} FROM groups`);
  const [others] = await query<ColdTotals>(`SELECT ${sums} FROM groups ANTI JOIN largest USING (name)`);
  return { ...(all as ColdTotals), byPrefix, otherPrefixes: others as ColdTotals };
}

function timeSql(time: number): string {
  return `'${new Date(time).toISOString()}'::TIMESTAMPTZ`;
}
