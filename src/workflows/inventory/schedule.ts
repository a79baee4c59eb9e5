import { defineSearchAttributeKey, WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ChildWorkflowFailure,
  executeChild,
  isCancellation,
  patched,
  proxyLocalActivities,
  TerminatedFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { JobResult } from '../../inventory/job/job.js';
import { inventory } from './inventory.js';
import { inPlainWords, plainFailure, reportOutcome } from './outcome.js';
import {
  type InventoryInput,
  jobStartOptions,
  newProgress,
  refusedJobId,
  type ScheduleActivities,
  type ScheduledInput,
  summarizeJob,
} from './protocol.js';

const HOUR_MS = 3_600_000;
const SCHEDULED_START = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');

const { prepareJob } = proxyLocalActivities<ScheduleActivities>({
  summary: "Apply the workers' settings",
  startToCloseTimeout: '1 minute',
});

/**
 * What a configuration's schedule starts. Temporal puts a time in this workflow's id, so the job runs as its
 * child, under the id that keeps two runs from overlapping.
 */
export async function scheduledInventory(scheduled: ScheduledInput): Promise<JobResult> {
  const { workflowId, input } = await prepareJob(scheduled);
  const startedAt = Date.now();
  try {
    return await runJob(workflowId, input);
  } catch (error) {
    const taken = error instanceof WorkflowExecutionAlreadyStartedError;
    const terminated = error instanceof ChildWorkflowFailure && error.cause instanceof TerminatedFailure;
    if (!taken && !terminated) return rethrowPlainly(error as Error);

    const message = taken
      ? `Job ${workflowId} was started in another way and has not ended. Let it finish, or cancel it.`
      : 'The job was terminated.';
    if (taken && patched('refused-run'))
      return runJob(refusedJobId(workflowId), { ...input, refusal: message }).catch(rethrowPlainly);

    // A terminated job cannot report its own outcome.
    const summary = summarizeJob(workflowId, input.job, {
      ...newProgress(input.job, startedAt),
      scheduled: true,
      state: terminated ? 'Terminated' : 'Failed',
      error: message,
      endedAt: Date.now(),
    });
    await reportOutcome({ ...input, recordsUsage: false }, summary);
    throw plainFailure(message);
  }
}

function runJob(workflowId: string, input: InventoryInput): Promise<JobResult> {
  return executeChild(inventory, {
    ...jobStartOptions({ ...input, scheduledAt: reportTime() }),
    workflowId,
    parentClosePolicy: 'REQUEST_CANCEL',
  });
}

function rethrowPlainly(error: Error): never {
  throw isCancellation(error) ? error : inPlainWords(error);
}

/** The scheduled start. A run that an outage held back reads today's objects, so it takes the present hour. */
function reportTime(): number {
  const now = Date.now();
  const scheduledAt = workflowInfo().typedSearchAttributes.get(SCHEDULED_START)?.getTime() ?? now;
  return now - scheduledAt < HOUR_MS ? scheduledAt : now - (now % HOUR_MS);
}
