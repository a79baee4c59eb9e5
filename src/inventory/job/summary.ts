import type { Hold } from '../../reports/prune/hold.js';

const INVENTORY_STATES = ['Copy', 'Transfer', 'Manifest', 'Index', 'Prune'] as const;
const RECONCILE_STATES = ['List', 'Read', 'Join', 'Ask', 'Publish'] as const;

export const RUNNING_STATES = ['Plan', ...INVENTORY_STATES, ...RECONCILE_STATES] as const;
export const ENDED_STATES = ['Done', 'Failed', 'FailedOnQuota', 'Cancelled', 'Terminated'] as const;

export type JobState = (typeof RUNNING_STATES | typeof ENDED_STATES)[number];

/** A reconciliation's lists. `undated` has the faults whose age is unknown, because their rows have no time. */
export const LISTS = ['orphans', 'missing', 'mismatched', 'undated'] as const;

export type ListName = (typeof LISTS)[number];

export interface Faults {
  objects: number;
  /** Null if no size is known. */
  bytes: number | null;
  /** The s3:// URL or the path of a JSON Lines file. */
  list: string;
}

/** What a reconciliation found. `tooNew` includes those that are `undated`. */
export type ReconcileTotals = Record<'matched' | 'tooNew' | 'ignored', number> & Record<ListName, Faults>;

export function totalsOf({
  matched,
  tooNew,
  ignored,
  orphans,
  missing,
  mismatched,
  undated,
}: ReconcileTotals): ReconcileTotals {
  return { matched, tooNew, ignored, orphans, missing, mismatched, undated };
}

export function hasFaults(totals: ReconcileTotals): boolean {
  return LISTS.some((list) => totals[list].objects > 0);
}

/** One run of a job, as lists, usage records and webhooks give it. Times are ISO 8601, in UTC. */
export interface JobSummary {
  /** The workflow id, which all runs of the job share. */
  job: string;
  /** Temporal's run id, in lists of jobs. */
  run?: string;
  bucket: string;
  /** The configuration id. */
  id: string;
  /** The bucket's owner, if the source knows it. */
  owner?: string;
  destination: string;
  /** An inventory's filter, if it has one. */
  prefix?: string;
  /** Only a reconciliation has this: the bucket and folder that it compares the source with. */
  with?: string;
  /** Its totals, once it is Done. */
  reconciled?: ReconcileTotals;
  /** Whether a configuration started it, and not `inventory run`. */
  scheduled: boolean;
  state: JobState;
  paused: boolean;
  /** Set if its `inventory run` was stopped before the job ended. Only the same command resumes it. */
  stopped?: boolean;
  /** In the report, or else read so far. */
  objects: number;
  files: number;
  /** These three are known once the report is whole; `objectBytes` only if the source has sizes. */
  objectBytes?: number;
  reportBytes?: number;
  manifest?: string;
  /** What went wrong although the report is whole. */
  warning?: string;
  /** The loss for which earlier reports were held when this run checked. */
  hold?: Hold;
  /** How many old reports the run removed. */
  prunedReports?: number;
  /** Why it failed. */
  error?: string;
  startedAt: string;
  endedAt?: string;
}

/** The folder of all of a job's reports, as the `report` commands take it. */
export function reportsFolder({
  destination,
  bucket,
  id,
}: Pick<JobSummary, 'destination' | 'bucket' | 'id'>): string {
  return `${destination}/${bucket}/${id}`;
}

/** A run's state as lists give it, in one word. */
export function shownState({
  state,
  paused,
  stopped,
}: Pick<JobSummary, 'state' | 'paused' | 'stopped'>): JobState | 'Paused' | 'Stopped' {
  return stopped ? 'Stopped' : paused ? 'Paused' : state;
}

export interface UsageQuery {
  bucket?: string;
  owner?: string;
  /** Jobs that ended from this time, and before `until`: a Date, or text such as `2027-01-01` or `30d`. */
  since?: Date | string;
  until?: Date | string;
  /** Only the latest so many. By default, all. */
  limit?: number;
}

/** What the reporting database keeps of a run that has ended. */
export interface UsageRecord
  extends Omit<
    JobSummary,
    | 'run'
    | 'prefix'
    | 'with'
    | 'reconciled'
    | 'state'
    | 'paused'
    | 'stopped'
    | 'warning'
    | 'hold'
    | 'prunedReports'
    | 'endedAt'
  > {
  outcome: JobState;
  endedAt: string;
}
