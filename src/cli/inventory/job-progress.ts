import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import type { Job, JobResult } from '../../inventory/job/job.js';
import { startProgress } from '../common/progress.js';
import { showStatus } from '../common/progress-line.js';
import { counted } from '../common/terminal.js';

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
    // It loads the SDK, which the start of Temporal should not wait for.
    const { jobStatus } = await import('../../temporal/job-status.js');
    for (;;) {
      await sleep(LOOK_INTERVAL_MS, undefined, { signal: done.signal });
      const status = await jobStatus(handle).catch(() => undefined);
      if (status && !done.signal.aborted) showStatus(progress, job.bucket, status);
    }
  };
  look().catch(() => {});
  try {
    const { objects } = await result;
    progress.update(`${job.bucket}: Done, ${counted(objects, 'object')}`, 1);
    return await result;
  } finally {
    done.abort();
    progress.stop();
  }
}
