import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { PermanentError, UsageError } from '../base/errors.js';
import { ENDED_STATES, type JobState, type JobSummary, RUNNING_STATES } from '../inventory/job/summary.js';
import {
  INVENTORY_WORKFLOW,
  type JobMemo,
  type JobProgress,
  LOCAL_STEP_SECONDS,
  newProgress,
  ONE_SHOT_QUEUE_PREFIX,
  PROGRESS_QUERY,
  RECONCILE_WORKFLOW,
  summarizeJob,
} from '../workflows/job/protocol.js';
import { statusOf, withWorkInFlight } from './job-status.js';
import type { JobDetails, JobsQuery } from './job-types.js';

/** How long to wait for a job's worker before settling for what Temporal knows. */
const QUERY_WAIT_MS = 4000;
/** An activity that no worker has taken for this long is worth a mention. */
const QUEUED_SECONDS = 5;

const STATE_FILTERS = ['Running', 'Paused', 'Stopped', ...RUNNING_STATES, ...ENDED_STATES] as const;
const CLOSED_AS: Record<string, JobState> = {
  COMPLETED: 'Done',
  CANCELLED: 'Cancelled',
  TERMINATED: 'Terminated',
};

/** The type of a job's workflow is also how its id begins. */
const KINDS = [INVENTORY_WORKFLOW, RECONCILE_WORKFLOW];

type Execution = Omit<WorkflowExecutionInfo, 'raw'>;

export class NoSuchJobError extends PermanentError {}

/** The runs that Temporal still remembers: running ones first, then the latest. It needs no worker. */
export async function listJobs(client: Client, query: JobsQuery = {}): Promise<JobSummary[]> {
  const { kind, bucket, id, destination, endedSince, limit = 100 } = query;
  const kinds = KINDS.filter((each) => (kind ?? each) === each);
  if (kinds.length === 0)
    throw new UsageError(`There is no kind "${kind}". The choices are ${KINDS.join(', ')}.`);
  const anyKind = (condition: (kind: string) => string): string => `(${kinds.map(condition).join(' OR ')})`;
  const state = query.state && parseState(query.state);
  const running = state && !ENDED_STATES.some((ended) => ended === state);
  const conditions = [
    anyKind((each) => `WorkflowType = "${each}"`),
    running ? 'ExecutionStatus = "Running"' : 'ExecutionStatus != "ContinuedAsNew"',
    bucket &&
      anyKind(
        (each) => `WorkflowId STARTS_WITH ${JSON.stringify(`${each}/${bucket}/${id ? `${id}/` : ''}`)}`,
      ),
    // A SQL visibility store gives running workflows a close time in the far future.
    endedSince && `ExecutionStatus != "Running" AND CloseTime >= "${endedSince.toISOString()}"`,
  ];
  const listed: Promise<JobSummary>[] = [];
  const pageSize = Math.min(1000, Math.max(100, limit));
  for await (const info of client.workflow.list({
    query: conditions.filter(Boolean).join(' AND '),
    pageSize,
  })) {
    const job = isJob(info) && summaryOf(info);
    if (!job || (bucket ?? job.bucket) !== job.bucket || (id ?? job.id) !== job.id) continue;
    if ((destination ?? job.destination) !== job.destination) continue;
    const matches =
      state === 'Paused' ? job.paused : [undefined, 'Running', 'Stopped', job.state].includes(state);
    if (!matches || (state === 'Stopped' && !runsInCommand(info))) continue;
    if (
      listed.push(isStopped(client, info).then((stopped) => (stopped ? { ...job, stopped } : job))) >= limit
    )
      break;
  }
  return (await Promise.all(listed)).filter(({ stopped }) => stopped || state !== 'Stopped');
}

/** A job's latest run, if Temporal still remembers it. It asks no worker. */
export async function lastRunOf(client: Client, job: string): Promise<JobSummary | undefined> {
  try {
    return summaryOf(await describeRun(client, job));
  } catch (error) {
    if (!(error instanceof NoSuchJobError)) throw error;
  }
}

/** A job's latest run, with its pace and its retries if it is running. */
export async function showJob(client: Client, job: string): Promise<JobDetails> {
  let description = await describeRun(client, job);
  let answer: JobProgress | undefined;
  if (description.status.name === 'RUNNING') {
    answer = await askProgress(client, job);
    description = await describeRun(client, job);
  }
  const running = description.status.name === 'RUNNING';
  const stopped = !answer && runsInCommand(description);
  const absent = stopped
    ? `the same "${description.type === RECONCILE_WORKFLOW ? 'reconcile' : 'inventory run'}" to resume it`
    : 'a worker with the workflow role';
  const status =
    running && answer
      ? await statusOf(client.workflow, answer, description)
      : withWorkInFlight(progressOf(description), description);
  const { objects, estimatedObjects, paceFrom, waitingFor, retries } = status;
  const seconds =
    paceFrom && answer && ['Copy', 'List', 'Read'].includes(status.state)
      ? (Date.now() - paceFrom.time) / 1000
      : 0;
  const rate = paceFrom && seconds > 0 ? Math.max(0, objects - paceFrom.objects) / seconds : undefined;
  return {
    ...summarizeJob(job, memoOf(description).job, status),
    run: description.runId,
    running,
    stopped: stopped || undefined,
    estimatedObjects: running && estimatedObjects > 0 ? Math.max(objects, estimatedObjects) : undefined,
    objectsPerSecond: rate && Math.round(rate),
    secondsLeft:
      rate && estimatedObjects > objects ? Math.ceil((estimatedObjects - objects) / rate) : undefined,
    rowsPerSecond: status.rowsPerSecond,
    waitingFor: running && !answer ? absent : (waitingFor ?? waitingForWorker(description)),
    retries,
  };
}

/** Whether the job's only worker was inside a command that has since been stopped or killed. */
export async function isStopped(client: Client, info: Execution): Promise<boolean> {
  return runsInCommand(info) && !(await askProgress(client, info.workflowId));
}

function runsInCommand({ closeTime, taskQueue }: Execution): boolean {
  return !closeTime && taskQueue.startsWith(ONE_SHOT_QUEUE_PREFIX);
}

/** Undefined if no worker answers. One that is busy with the job's local activities answers once those are done. */
async function askProgress(client: Client, job: string): Promise<JobProgress | undefined> {
  const handle = client.workflow.getHandle(job);
  const ask = (): Promise<JobProgress | undefined> =>
    client
      .withDeadline(Date.now() + QUERY_WAIT_MS, () => handle.query<JobProgress>(PROGRESS_QUERY))
      .catch(() => undefined);
  const isBusy = (): Promise<boolean> =>
    handle.describe().then(
      ({ raw }) => Boolean(raw.pendingWorkflowTask?.startedTime),
      () => false,
    );
  // The last transfer and the manifest run one after the other.
  const until = Date.now() + 2 * LOCAL_STEP_SECONDS * 1000 + QUERY_WAIT_MS;
  for (;;) {
    // A step that ends just before the wait does leaves no time to answer, so it counts too.
    const [wasBusy, answer] = await Promise.all([isBusy(), ask()]);
    if (answer || Date.now() >= until || !(wasBusy || (await isBusy()))) return answer;
  }
}

export async function describeRun(client: Client, job: string): Promise<WorkflowExecutionDescription> {
  try {
    const description = await client.workflow.getHandle(job).describe();
    if (isJob(description)) return description;
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  throw new NoSuchJobError(`There is no job "${job}". "stocktake jobs list" shows those that Temporal has.`);
}

function waitingForWorker({ raw }: WorkflowExecutionDescription): string | undefined {
  const queued = raw.pendingActivities?.find(
    ({ lastStartedTime, lastFailure, scheduledTime }) =>
      !lastStartedTime && !lastFailure && Date.now() / 1000 - Number(scheduledTime?.seconds) > QUEUED_SECONDS,
  );
  return queued && `a free worker to run ${queued.activityType?.name}`;
}

function parseState(text: string): (typeof STATE_FILTERS)[number] {
  const state = STATE_FILTERS.find((name) => name.toLowerCase() === text.toLowerCase());
  if (state) return state;
  throw new UsageError(`There is no state "${text}". The choices are ${STATE_FILTERS.join(', ')}.`);
}

/** Another application may have workflows of these names. A reconciliation's two inventories have no memo either. */
function isJob({ type, memo }: Execution): boolean {
  return KINDS.includes(type) && Boolean((memo as Partial<JobMemo> | undefined)?.job?.destination);
}

function memoOf({ memo }: Execution): JobMemo {
  return memo as unknown as JobMemo;
}

export function summaryOf(info: Execution): JobSummary {
  return { ...summarizeJob(info.workflowId, memoOf(info).job, progressOf(info)), run: info.runId };
}

/** A job that was ended from outside had no chance to say so in its memo. */
function progressOf(info: Execution): JobProgress {
  const { job, progress = newProgress(job, info.startTime.getTime()) } = memoOf(info);
  if (progress.endedAt || !info.closeTime) return progress;
  return { ...progress, state: CLOSED_AS[info.status.name] ?? 'Failed', endedAt: info.closeTime.getTime() };
}
