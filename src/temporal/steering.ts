import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { PermanentError, UsageError } from '../base/errors.js';
import { PAUSE_SIGNAL, RESUME_SIGNAL, THROTTLE_SIGNAL } from '../workflows/job/protocol.js';
import { describeRun, isStopped, summaryOf } from './jobs.js';

/** Its readers stop within seconds. Groups that were being read are read again after `resumeJob`. */
export function pauseJob(client: Client, job: string): Promise<void> {
  return signal(client, job, PAUSE_SIGNAL);
}

export function resumeJob(client: Client, job: string): Promise<void> {
  return signal(client, job, RESUME_SIGNAL);
}

/** Sets the limit of the run in progress. `null` lifts it. */
export async function throttleJob(client: Client, job: string, rowsPerSecond: number | null): Promise<void> {
  if (rowsPerSecond !== null && !(Number.isSafeInteger(rowsPerSecond) && rowsPerSecond > 0))
    throw new UsageError('A limit is a whole number of rows a second above 0, or null for none.');
  return signal(client, job, THROTTLE_SIGNAL, rowsPerSecond);
}

/**
 * The job removes what it delivered, unless its report is already whole. One whose command was stopped has no worker
 * to do that. It is terminated instead, and its task queue is returned so that the caller can clear up.
 */
export async function cancelJob(client: Client, job: string): Promise<{ stoppedOn?: string }> {
  const description = await describeRunning(client, job);
  const stopped = await isStopped(client, description);
  const handle = client.workflow.getHandle(job);
  await (stopped ? handle.terminate('Cancelled while its command was stopped.') : handle.cancel());
  return stopped ? { stoppedOn: description.taskQueue } : {};
}

async function signal(client: Client, job: string, name: string, ...args: unknown[]): Promise<void> {
  await describeRunning(client, job);
  await client.workflow.getHandle(job).signal(name, ...args);
}

async function describeRunning(client: Client, job: string): Promise<WorkflowExecutionDescription> {
  const description = await describeRun(client, job);
  const { state, endedAt } = summaryOf(description);
  if (endedAt) throw new PermanentError(`Job ${job} is not running. It ended as ${state} at ${endedAt}.`);
  return description;
}
