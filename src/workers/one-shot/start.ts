import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  type WorkflowExecutionDescription,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { PermanentError } from '../../base/errors.js';
import { jobId } from '../../inventory/job/build.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import {
  INVENTORY_WORKFLOW,
  type InventoryInput,
  jobStartOptions,
} from '../../workflows/inventory/protocol.js';

/** What to do about an unfinished run of the same job. `auto` resumes it unless it is old. */
export type Rerun = 'auto' | 'resume' | 'restart';

/** Tomorrow's cron job must not pass off yesterday's report. */
const RESUMABLE_HOURS = 12;
const RESUMABLE_MS = RESUMABLE_HOURS * 3_600_000;

/** Finds the job's unfinished run, or starts one. */
export async function startOrResume(
  client: Client,
  input: InventoryInput,
  rerun: Rerun,
  say: (notice: string) => void,
): Promise<WorkflowHandle> {
  const { job, queues } = input;
  const handle = client.workflow.getHandle(jobId(job));
  const earlier = await describe(handle);
  const running = earlier?.status.name === 'RUNNING';
  if (running) {
    if (rerun !== 'restart' && earlier.taskQueue !== queues.steps) {
      throw new PermanentError(
        `Job ${handle.workflowId} is running from another data directory or on shared workers. ` +
          'Let it finish, or add --restart to end it and start afresh.',
      );
    }
    if (mayResume(earlier, rerun)) {
      refuseChanges(earlier.memo?.job as Job, job);
      say(`Resuming the job that began at ${startOf(earlier)}.`);
      return handle;
    }
    const why = rerun === 'auto' ? `, which is more than ${RESUMABLE_HOURS} hours ago` : '';
    say(`Starting afresh. The unfinished job began at ${startOf(earlier)}${why}.`);
  }
  return client.workflow.start(INVENTORY_WORKFLOW, {
    ...jobStartOptions(input),
    workflowId: handle.workflowId,
    workflowIdConflictPolicy: running ? 'TERMINATE_EXISTING' : 'FAIL',
    memo: { job, startedAt: new Date().toISOString() },
  });
}

/** How many of the jobs, which run in this order, an interrupted command had ended before the one it left running. */
export async function countEnded(client: Client, jobs: Job[], rerun: Rerun): Promise<number> {
  for (const [index, job] of jobs.length < 2 ? [] : jobs.entries()) {
    const run = await describe(client.workflow.getHandle(jobId(job)));
    if (!run || !mayResume(run, rerun) || !isDeepStrictEqual(run.memo?.job, JSON.parse(JSON.stringify(job))))
      break;
    if (run.status.name === 'RUNNING') return index;
  }
  return 0;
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

function refuseChanges(earlier: Job, job: Job): void {
  const stored: Job = JSON.parse(JSON.stringify(job));
  const parts = Object.keys({ ...earlier, ...stored }) as (keyof Job)[];
  const changed = parts.filter((part) => !isDeepStrictEqual(earlier[part], stored[part]));
  if (changed.length === 0) return;
  const before = changed.map((part) => `${part} ${JSON.stringify(earlier[part]) ?? 'unset'}`).join(', ');
  throw new PermanentError(
    `An unfinished run of this job has ${before}. Give the same to resume it, or add --restart to start afresh.`,
  );
}

/** Waits for the job. If it fails, a PermanentError gives its own words. */
export async function resultOf(handle: WorkflowHandle): Promise<JobResult> {
  try {
    return await handle.result();
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const ended = {
      CancelledFailure: 'The job was cancelled.',
      TerminatedFailure: 'The job was terminated.',
    };
    throw new PermanentError(
      ended[error.cause?.name as keyof typeof ended] ?? error.cause?.message ?? error.message,
    );
  }
}
