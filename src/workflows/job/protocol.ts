// What clients need to know of the jobs' workflows. It imports no workflow code, so they stay light.
import type { Configuration } from '../../inventory/job/configuration.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import type { JobState, JobSummary, ReconcileTotals } from '../../inventory/job/summary.js';
import type { ReconcileJob } from '../../reconcile/job/job.js';

export const INVENTORY_WORKFLOW = 'inventory';
export const SCHEDULED_WORKFLOW = 'scheduledInventory';
export const RECONCILE_WORKFLOW = 'reconcile';
export const SCHEDULED_RECONCILE_WORKFLOW = 'scheduledReconcile';
export const PROGRESS_QUERY = 'progress';
export const PAUSE_SIGNAL = 'pause';
export const RESUME_SIGNAL = 'resume';
/** Takes rows a second, or null for no limit. */
export const THROTTLE_SIGNAL = 'throttle';

/** The task queue of each inventory role. The short steps run beside the workflows, never behind a copy. */
export const ROLE_QUEUES = {
  workflow: 'stocktake-inventory',
  copy: 'stocktake-copy',
  transfer: 'stocktake-transfer',
} as const;

/** How the task queue of a worker inside a command begins. */
export const ONE_SHOT_QUEUE_PREFIX = 'stocktake-run-';

export type InventoryRole = keyof typeof ROLE_QUEUES;

/** What a schedule holds. */
export interface ScheduledInput {
  bucket: string;
  configuration: Configuration;
}

export interface ScheduleActivities {
  /** Turns a configuration into a job, by the settings of the worker. */
  prepareJob(scheduled: ScheduledInput): Promise<{ workflowId: string; input: JobInput }>;
}

export type AnyJob = Job | ReconcileJob;

export type InventoryInput = JobInput<Job>;

export interface JobInput<Asked extends AnyJob = AnyJob> {
  job: Asked;
  /** The task queues for reading groups, for delivering them, and for the short steps around those. */
  queues: { copy: string; transfer: string; steps: string };
  /** How long a worker may be silent before its activity is tried again. */
  heartbeatSeconds: number;
  /** About how long to wait for a server that is down, or a chunk that no shard holds. */
  waitSeconds: number;
  /** The time that names the report, in epoch milliseconds, if not the workflow's start. */
  scheduledAt?: number;
  /** The job fails if it has no manifest this long after its start. */
  deadlineHours?: number;
  /** Whether its progress is kept in its memo, and in search attributes too. A private server needs neither. */
  listing?: 'memo' | 'searchable';
  /** Whether its worker has a reporting database, and a webhook. */
  recordsUsage?: boolean;
  callsWebhook?: boolean;
  /** Whether the webhook is told of a success too. */
  announces?: boolean;
  /** What follows the checksum. Only a scheduled job has it, and none that 0.1.0 began. */
  upkeep?: Upkeep;
  /** Whether brief steps are tried as local activities. Jobs that 0.1.0 began lack it. */
  localSteps?: boolean;
  /** Makes the run fail at once with these words. See `refusedJobId`. */
  refusal?: string;
}

/** How long a step may run as a local activity. Meanwhile the job hears no signal and answers no query. */
export const LOCAL_STEP_SECONDS = 6;

/** Some seconds of work, beside which an activity's own cost is small. */
export const OBJECTS_PER_INDEX_PART = 10_000_000;

export interface Upkeep {
  maxLossPercent: number;
  /** About how many objects one activity indexes. */
  objectsPerIndexPart: number;
  /** How many reports to keep. By default, all. */
  keep?: number;
}

const LONGEST_RETRY_SECONDS = 10;

/** For a step that fails. Attempts are counted, not time, so that the hours between a kill and a resume cost nothing. */
export function retryPolicy(
  waitSeconds: number,
): Record<'initialInterval' | 'maximumInterval' | 'maximumAttempts', number> {
  return {
    initialInterval: 500,
    maximumInterval: LONGEST_RETRY_SECONDS * 1000,
    maximumAttempts: 4 + Math.ceil(waitSeconds / LONGEST_RETRY_SECONDS),
  };
}

export interface JobProgress {
  state: JobState;
  paused: boolean;
  rowsPerSecond?: number;
  /** Epoch milliseconds. */
  startedAt: number;
  endedAt?: number;
  /** These count the groups that have been read, and no work in flight. */
  objects: number;
  groups: number;
  files: number;
  /** The planner's guess at the final number of objects; 0 if the source cannot tell. */
  estimatedObjects: number;
  /** When copying last began, resumed or changed its limit. The rate is measured from there. */
  paceFrom?: { time: number; objects: number };
  /** What the job is waiting for, other than the retry of an activity. */
  waitingFor?: string;
  scheduled?: boolean;
  owner?: string;
  result?: JobResult;
  /** The workflow id of the inventory that a reconciliation is waiting for, whose counts are its own. */
  child?: string;
  reconciled?: ReconcileTotals;
  error?: string;
}

/** What Temporal can tell of a job without asking a worker. */
export interface JobMemo {
  job: AnyJob;
  progress?: JobProgress;
}

/** The last part of a job's id, which names its folder in staging. */
export function jobKeyOf(job: string): string {
  return job.slice(job.lastIndexOf('/') + 1);
}

/**
 * A schedule cannot start its job while an `inventory run` has the job's id. It then starts a run under this id,
 * which fails at once, and so is listed, recorded and reported like any other failure.
 */
export function refusedJobId(job: string): string {
  return `${job}-refused`;
}

export function newProgress({ rowsPerSecond }: AnyJob, startedAt: number): JobProgress {
  const counts = { objects: 0, groups: 0, files: 0, estimatedObjects: 0 };
  return { state: 'Plan', paused: false, rowsPerSecond, startedAt, ...counts };
}

export function summarizeJob(workflowId: string, job: AnyJob, progress: JobProgress): JobSummary {
  const { owner, state, paused, objects, files, result, error, startedAt, endedAt } = progress;
  return {
    job: workflowId,
    bucket: job.bucket,
    id: job.id,
    owner,
    destination: job.destination.url,
    ...('with' in job
      ? { with: job.with.url, reconciled: progress.reconciled }
      : { prefix: job.prefix || undefined }),
    scheduled: progress.scheduled ?? false,
    state,
    paused: paused && !endedAt,
    objects: result?.objects ?? objects,
    files: result?.files ?? files,
    objectBytes: result?.objectBytes,
    reportBytes: result?.reportBytes,
    manifest: result?.manifest,
    warning: result?.warning,
    hold: result?.hold,
    prunedReports: result?.prunedReports,
    error,
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt ? new Date(endedAt).toISOString() : undefined,
  };
}

/** How every job is started, so that it can be listed and reads well in the Temporal UI. */
export function jobStartOptions<Asked extends AnyJob>(
  input: JobInput<Asked>,
): {
  taskQueue: string;
  args: [JobInput<Asked>];
  memo: { job: Asked };
  staticSummary: string;
} {
  const { job, queues } = input;
  return { taskQueue: queues.steps, args: [input], memo: { job }, staticSummary: describeJob(job) };
}

/** One line of Markdown, within Temporal's 400 bytes. */
export function describeJob(job: AnyJob): string {
  const { bucket, destination } = job;
  if ('with' in job) return `Reconciliation of ${codeSpan(bucket, 160)} with ${codeSpan(job.with.url, 160)}`;
  return `Inventory of ${codeSpan(bucket, 160)} to ${codeSpan(destination.url, 160)}`;
}

/** Markdown in which users' text stays text, cut to at most about `bytes`. */
export function codeSpan(text: string, bytes: number): string {
  const plain = text.replace(/[`\p{Cc}]/gu, "'");
  const characters = [...plain];
  const room = /^[ -~]*$/.test(plain) ? bytes : bytes / 4;
  return `\`${characters.slice(0, room).join('')}${characters.length > room ? '…' : ''}\``;
}
