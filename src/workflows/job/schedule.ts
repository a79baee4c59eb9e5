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
import { inPlainWords, plainFailure, reportOutcome } from './outcome.js';
import {
  type AnyJob,
  type JobInput,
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

/** Temporal puts a time in a scheduled workflow's id, so the job runs as its child, under the id that keeps two runs from overlapping. */
export async function runScheduled<Asked extends AnyJob, Result>(
  workflow: (input: JobInput<Asked>) => Promise<Result>,
  scheduled: ScheduledInput,
): Promise<Result> {
  const { workflowId, input } = await prepareJob(scheduled);
  const runJob = (id: string, refusal?: string): Promise<Result> =>
    executeChild(workflow, {
      ...jobStartOptions({ ...(input as JobInput<Asked>), refusal, scheduledAt: reportTime() }),
      workflowId: id,
      parentClosePolicy: 'REQUEST_CANCEL',
    });
  const startedAt = Date.now();
  try {
    return await runJob(workflowId);
  } catch (error) {
    const taken = error instanceof WorkflowExecutionAlreadyStartedError;
    const terminated = error instanceof ChildWorkflowFailure && error.cause instanceof TerminatedFailure;
    if (!taken && !terminated) return rethrowPlainly(error as Error);

    const message = taken
      ? `Job ${workflowId} was started in another way and has not ended. Let it finish, or cancel it.`
      : 'The job was terminated.';
    if (taken && patched('refused-run'))
      return runJob(refusedJobId(workflowId), message).catch(rethrowPlainly);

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

function rethrowPlainly(error: Error): never {
  throw isCancellation(error) ? error : inPlainWords(error);
}

/** The scheduled start. A run that an outage held back reads today's objects, so it takes the present hour. */
function reportTime(): number {
  const now = Date.now();
  const scheduledAt = workflowInfo().typedSearchAttributes.get(SCHEDULED_START)?.getTime() ?? now;
  return now - scheduledAt < HOUR_MS ? scheduledAt : now - (now % HOUR_MS);
}
