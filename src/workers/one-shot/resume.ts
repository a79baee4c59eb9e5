// Whether a command takes up an earlier run of its job, or starts a new one.
import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import type { Rerun, RunControls } from './temporal.js';

/** Tomorrow's cron job must not pass off yesterday's report. */
const RESUMABLE_HOURS = 12;
const RESUMABLE_MS = RESUMABLE_HOURS * 3_600_000;

export interface JobStart {
  workflowType: string;
  workflowId: string;
  taskQueue: string;
  args: unknown[];
  /** `job` is what was asked. A run is resumed only by a command that asks the same. */
  memo: { job: object };
  staticSummary: string;
  /** Set if the command found the job unfinished. Its worker may have finished it since. */
  wasUnfinished?: boolean;
}

/** Finds the job's unfinished run, or starts one. */
export async function startOrResume(
  client: Client,
  start: JobStart,
  controls: RunControls,
): Promise<WorkflowHandle> {
  const { workflowType, wasUnfinished, ...options } = start;
  const { rerun, say } = controls;
  const handle = client.workflow.getHandle(start.workflowId);
  const earlier = await describe(handle);
  const running = earlier?.status.name === 'RUNNING';
  if (wasUnfinished && earlier && !running) return handle;
  if (running) {
    if (rerun !== 'restart' && earlier.taskQueue !== start.taskQueue) {
      throw new PermanentError(
        `Job ${handle.workflowId} is running from another data directory or on shared workers. ` +
          'Let it finish, or add --restart to end it and start afresh.',
      );
    }
    if (mayResume(earlier, rerun)) {
      refuseChanges(earlier, start);
      say(`Resuming the job that began at ${startOf(earlier)}.`);
      return handle;
    }
    const why = rerun === 'auto' ? `, which is more than ${RESUMABLE_HOURS} hours ago` : '';
    say(`Starting afresh. The unfinished job began at ${startOf(earlier)}${why}.`);
  }
  try {
    return await client.workflow.start(workflowType, {
      ...options,
      workflowIdConflictPolicy: running ? 'TERMINATE_EXISTING' : 'FAIL',
      memo: { ...start.memo, startedAt: new Date().toISOString() },
    });
  } catch (error) {
    // Another caller has started it since we looked.
    if (error instanceof WorkflowExecutionAlreadyStartedError) return startOrResume(client, start, controls);
    throw error;
  }
}

/**
 * The results of the jobs, which run in this order, that an interrupted command had finished before the one that it
 * left `unfinished`. One that failed has none, since its cause may have been put right.
 */
export async function earlierResults<T>(
  client: Client,
  starts: JobStart[],
  rerun: Rerun,
): Promise<{ results: (T | undefined)[]; unfinished?: string }> {
  const finished: (WorkflowHandle | undefined)[] = [];
  for (const start of starts.length < 2 ? [] : starts) {
    const handle = client.workflow.getHandle(start.workflowId);
    const run = await describe(handle);
    if (!run || !mayResume(run, rerun) || changesOf(run, start).length > 0) break;
    if (run.status.name === 'RUNNING') {
      const results = await pMap(finished, (one) => one?.result(), { concurrency: 4 });
      return { results, unfinished: start.workflowId };
    }
    finished.push(run.status.name === 'COMPLETED' ? handle : undefined);
  }
  return { results: [] };
}

function mayResume(run: WorkflowExecutionDescription, rerun: Rerun): boolean {
  return rerun === 'auto' ? Date.now() - Date.parse(startOf(run)) <= RESUMABLE_MS : rerun === 'resume';
}

/** Temporal's own start time is only that of a long job's latest history. */
function startOf(run: WorkflowExecutionDescription): string {
  return (run.memo?.startedAt as string | undefined) ?? run.startTime.toISOString();
}

async function describe(handle: WorkflowHandle): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await handle.describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

function refuseChanges(run: WorkflowExecutionDescription, start: JobStart): void {
  const changes = changesOf(run, start);
  if (changes.length === 0) return;
  throw new PermanentError(
    `An unfinished run of this job has ${changes.join(', ')}. Give the same to resume it, or add --restart to start afresh.`,
  );
}

/** Each part of the job that was asked differently for `run`, with the value that it had then. */
function changesOf(run: WorkflowExecutionDescription, { memo }: JobStart): string[] {
  const earlier: Record<string, unknown> = { ...(run.memo?.job as object) };
  const asked = JSON.parse(JSON.stringify(memo.job));
  return Object.keys({ ...earlier, ...asked })
    .filter((part) => !isDeepStrictEqual(earlier[part], asked[part]))
    .map((part) => `${part} ${JSON.stringify(earlier[part]) ?? 'unset'}`);
}
