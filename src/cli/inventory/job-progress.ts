import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { type JobStatus, jobStatus } from '../../client/job-status.js';
import type { Job, JobResult } from '../../inventory/job.js';
import { startProgress } from '../progress.js';
import { formatCount } from '../terminal.js';

/** Each look costs Temporal a little, so a log gets fewer than a terminal. */
const LOOK_INTERVAL_MS = process.stderr.isTTY ? 500 : 4500;

/** Shows a job's progress until it has a result. */
export async function showProgress(
  job: Job,
  handle: WorkflowHandle,
  result: Promise<JobResult>,
): Promise<JobResult> {
  const progress = startProgress(`${job.bucket}: Plan`);
  const done = new AbortController();
  const look = async (): Promise<void> => {
    for (;;) {
      await sleep(LOOK_INTERVAL_MS, undefined, { signal: done.signal });
      const status = await jobStatus(handle).catch(() => undefined);
      if (status && !done.signal.aborted)
        progress.update(`${job.bucket}: ${describe(status)}`, fractionOf(status));
    }
  };
  look().catch(() => {});
  try {
    const { objects } = await result;
    progress.update(`${job.bucket}: Done, ${formatCount(objects)} objects`, 1);
    return await result;
  } finally {
    done.abort();
    progress.stop();
  }
}

function describe({ state, paused, objects, waitingFor, retries: [retry] }: JobStatus): string {
  if (retry) return `waiting to try again: ${retry.reason}`;
  const note = paused ? ', paused' : waitingFor ? `, waiting for ${waitingFor}` : '';
  return `${state}, ${formatCount(objects)} objects${note}`;
}

function fractionOf({ objects, estimatedObjects }: JobStatus): number | undefined {
  return estimatedObjects > 0 ? Math.min(0.99, objects / estimatedObjects) : undefined;
}
