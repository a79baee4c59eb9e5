// How a run ends: what it clears up, whom it tells, and in which words.
import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  log,
  proxyLocalActivities,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { OutcomeActivities } from '../../activities/inventory.js';
import type { JobResult } from '../../inventory/job/job.js';
import type { JobSummary } from '../../inventory/job/summary.js';
import type { JobEvent } from '../../inventory/outcomes/webhook.js';
import { jobActivities } from './activities.js';
import type { Context } from './context.js';
import { type InventoryInput, type JobProgress, summarizeJob } from './protocol.js';

// Few attempts, because a database that is down should not hold up the job. The workers' sweep records
// whatever is missed here.
const { recordUsage } = proxyLocalActivities<OutcomeActivities>({
  summary: 'Record usage',
  startToCloseTimeout: '1 minute',
  retry: { maximumAttempts: 2 },
});

export async function endAsDone(context: Context, result: JobResult): Promise<JobResult> {
  await end(context, { state: 'Done', result });
  return result;
}

/** Gives the failure for the workflow to throw. */
export async function endAsCancelled(context: Context): Promise<Error> {
  await end(context, { state: 'Cancelled' });
  return new CancelledFailure('The job was cancelled.');
}

/** Gives the failure for the workflow to throw. */
export async function endAsFailed(
  context: Context,
  state: 'Failed' | 'FailedOnQuota',
  error: Error,
): Promise<Error> {
  const failure = inPlainWords(error);
  await end(context, { state, error: failure.message });
  return failure;
}

/** If clearing up fails, the outcome stands, and the next run or the workers' sweep clears up. */
function end(context: Context, outcome: Pick<JobProgress, 'state' | 'result' | 'error'>): Promise<void> {
  const { input, name, progress, published, activities, update } = context;
  return CancellationScope.nonCancellable(async () => {
    update({ ...outcome, endedAt: Date.now(), waitingFor: undefined });
    await Promise.allSettled([
      activities.clearRun(name, published),
      reportOutcome(input, summarizeJob(workflowInfo().workflowId, input.job, progress)),
    ]);
  });
}

/** Makes an ended job known. Whatever fails here, the job's outcome stands. */
export async function reportOutcome(input: InventoryInput, summary: JobSummary): Promise<void> {
  const failed = summary.state !== 'Done' && summary.state !== 'Cancelled';
  log[failed ? 'error' : 'info'](`The job ended as ${summary.state}.`, { ...summary });
  const event = failed ? 'failed' : eventOfSuccess(input, summary);
  await Promise.allSettled([
    input.recordsUsage && recordUsage(summary),
    input.callsWebhook && event && jobActivities(input).callWebhook(summary, event),
  ]);
}

/** Nobody watches a scheduled job, so its warning goes to the webhook. */
function eventOfSuccess(
  { upkeep, announces }: InventoryInput,
  { state, warning }: JobSummary,
): JobEvent | undefined {
  if (state !== 'Done') return undefined;
  if (upkeep && warning) return 'warning';
  return announces ? 'finished' : undefined;
}

export function isOverQuota(error: Error): boolean {
  return inPlainWords(error).type === 'QuotaError';
}

/** A failure that the Temporal UI shows as its message alone. */
export function plainFailure(message: string, type?: string | null): ApplicationFailure {
  const failure = ApplicationFailure.nonRetryable(message, type ?? 'Error');
  failure.stack = '';
  return failure;
}

/** The failure at the bottom of Temporal's wrappers, which is the one that names the cause. */
export function inPlainWords(error: Error): ApplicationFailure {
  if (error.cause instanceof Error) return inPlainWords(error.cause);
  return error instanceof ApplicationFailure && error.nonRetryable
    ? plainFailure(error.message, error.type)
    : plainFailure(`Gave up after many attempts. The last failed with: ${error.message}`);
}

/** A timer of our own, because Temporal's timeout would give the job no chance to clear up or to say why. */
export async function beforeDeadline<T>({ input, progress }: Context, work: () => Promise<T>): Promise<T> {
  const { deadlineHours } = input;
  if (!deadlineHours) return work();
  const timeout = Math.max(1, Math.ceil(progress.startedAt + deadlineHours * 3_600_000 - Date.now()));
  const scope = new CancellationScope({ cancellable: true, timeout });
  try {
    return await scope.run(work);
  } catch (error) {
    if (!scope.consideredCancelled || !(error instanceof TemporalFailure)) throw error;
    throw plainFailure(
      `The job passed its deadline of ${deadlineHours} hours. Give it more workers or a higher limit, or raise DeadlineHours.`,
    );
  }
}
