// What the `report` commands do. Each part is loaded when it is first used, since DuckDB is slow to load.

import { UsageError } from '../base/errors.js';
import type { Diff, DiffOptions } from '../reports/diff/diff.js';
import type { Summary, SummaryOptions } from '../reports/folders/summary.js';
import type { Duplicates, DuplicatesOptions } from '../reports/inspect/duplicates.js';
import type { Row, RowSink } from '../reports/inspect/query.js';
import type { Verdict, VerifyOptions } from '../reports/inspect/verify.js';
import type { WorkspaceOptions } from '../reports/options.js';
import type { Hold } from '../reports/prune/hold.js';
import type { Pruned, PruneOptions } from '../reports/prune/prune.js';
import type { Cold, ColdOptions, ColdTotals } from '../reports/reads/cold.js';
import type { RecordedReads, RecordReadsOptions } from '../reports/reads/record.js';
import type { Report } from '../reports/report.js';
import { parseLocation } from '../storage/location.js';
import type { S3Options } from '../storage/s3-options.js';
import { checkOptionNames } from './option-names.js';

export { type Damage, DamagedReportError } from '../reports/damage.js';
export type { Change, ListOptions } from '../reports/diff/diff.js';
export type { Prices } from '../reports/folders/prices.js';
export { ColdRefusal } from '../reports/reads/refusal.js';
export * from './folders.js';
export type {
  Cold,
  ColdOptions,
  ColdTotals,
  Diff,
  DiffOptions,
  Duplicates,
  DuplicatesOptions,
  Hold,
  Pruned,
  PruneOptions,
  RecordedReads,
  RecordReadsOptions,
  Row,
  RowSink,
  S3Options,
  Summary,
  SummaryOptions,
  Verdict,
  VerifyOptions,
};

export type OpenReportOptions = S3Options & WorkspaceOptions;

export interface QueryOptions extends WorkspaceOptions {
  /** Where the reads for the column `last_read` are kept, if not beside the reports. */
  reads?: string;
  /** Further reports, by the names that their tables get. */
  with?: Record<string, ReportReader>;
}

/**
 * A finished report. It holds nothing open: each call checks the files that it reads, works in a temporary directory
 * of its own, and removes that before it returns. A call's options are laid over those given to `openReport`.
 */
export interface ReportReader {
  /** The s3:// URL or the path of the manifest. */
  readonly manifest: string;
  readonly bucket: string;
  /** When the job began to read. */
  readonly time: Date;
  /** The columns of the table `inventory`. */
  readonly columns: string[];
  /** The folders of reports that were not taken for the newest, because they are dated in the future. */
  readonly passedOver: string[];
  /** The same configuration's report before this one. */
  previous(): Promise<ReportReader>;
  verify(options?: VerifyOptions): Promise<Verdict>;
  summarize(options?: SummaryOptions): Promise<Summary>;
  duplicates(options?: DuplicatesOptions): Promise<Duplicates>;
  /** Keeps each key's last read from access logs, for all the reports of this configuration. */
  recordReads(logs: string[], options?: RecordReadsOptions): Promise<RecordedReads>;
  /** The objects that were neither read nor modified for some days. */
  cold(options: ColdOptions): Promise<Cold>;
  /** What differs between this report and a newer one. */
  diff(newer: ReportReader, options?: DiffOptions): Promise<Diff>;
  /** Runs SQL over the table `inventory`. */
  query<Result = Row>(sql: string, options?: QueryOptions): Promise<Result[]>;
  /** The same for a result of any size. It waits for `sink` to finish with each batch of rows. */
  queryInBatches(sql: string, sink: RowSink, options?: QueryOptions): Promise<void>;
}

const opened = new WeakMap<ReportReader, Report>();

/** Opens a manifest, a report's folder, or the newest finished report in a configuration's folder. */
export async function openReport(target: string, defaults: OpenReportOptions = {}): Promise<ReportReader> {
  const location = parseLocation(target, defaults);
  return readerOf(
    await (await import('../reports/report.js')).openReport(location, defaults.signal),
    defaults,
  );
}

function reportOf(reader: ReportReader): Report {
  const report = opened.get(reader);
  if (report) return report;
  throw new UsageError('The other report must be one that openReport() returned.');
}

function readerOf(report: Report, defaults: OpenReportOptions): ReportReader {
  const queryOptions = (options: QueryOptions = {}): WorkspaceOptions & { with: Record<string, Report> } => ({
    ...defaults,
    ...options,
    with: Object.fromEntries(
      Object.entries(options.with ?? {}).map(([name, other]) => [name, reportOf(other)]),
    ),
  });
  const reader: ReportReader = {
    manifest: report.url,
    bucket: report.manifest.sourceBucket,
    time: report.time,
    columns: report.columns.map(({ column }) => column),
    passedOver: report.passedOver,
    previous: async () =>
      readerOf(await (await import('../reports/report.js')).openPreviousReport(report), defaults),
    verify: async (options) =>
      (await import('../reports/inspect/verify.js')).verifyOpenReport(report, { ...defaults, ...options }),
    summarize: async (options) =>
      (await import('../reports/folders/summary.js')).summarize(report, { ...defaults, ...options }),
    duplicates: async (options) =>
      (await import('../reports/inspect/duplicates.js')).findDuplicates(report, { ...defaults, ...options }),
    recordReads: async (logs, options) =>
      (await import('../reports/reads/record.js')).recordReads(report, logs, { ...defaults, ...options }),
    cold: async (options) =>
      (await import('../reports/reads/cold.js')).findCold(report, { ...defaults, ...options }),
    diff: async (newer, options) =>
      (await import('../reports/diff/diff.js')).diffReports(report, reportOf(newer), {
        ...defaults,
        ...options,
      }),
    query: async <Result>(sql: string, options?: QueryOptions) =>
      (await import('../reports/inspect/query.js')).queryRows(report, sql, queryOptions(options)) as Promise<
        Result[]
      >,
    queryInBatches: async (sql, sink, options) =>
      (await import('../reports/inspect/query.js')).queryReport(report, sql, sink, queryOptions(options)),
  };
  opened.set(reader, report);
  return reader;
}

/** Opens and verifies a report. A damaged manifest, which `openReport` rejects, is one more problem in the verdict. */
export async function verifyReport(
  target: string,
  options: S3Options & VerifyOptions = {},
): Promise<Verdict> {
  return (await import('../reports/inspect/verify.js')).verifyReport(parseLocation(target, options), options);
}

/** Removes all but the newest reports in a configuration's folder. */
export async function pruneReports(target: string, options: S3Options & PruneOptions): Promise<Pruned> {
  checkOptionNames('pruneReports', options);
  return (await import('../reports/prune/prune.js')).pruneReports(parseLocation(target, options), options);
}

/** Lets the reports from before a bucket's sudden loss be pruned. Gives the hold that it lifted, if there was one. */
export async function releaseReports(target: string, options: S3Options = {}): Promise<Hold | undefined> {
  return (await import('../reports/prune/hold.js')).releaseHold(parseLocation(target, options));
}
