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
import { hasFaults, type JobSummary } from '../../inventory/job/summary.js';
import type { JobEvent } from '../../inventory/outcomes/webhook.js';
import { activitiesOn } from './activities.js';
import type { JobContext } from './context.js';
import { type JobInput, type JobProgress, summarizeJob } from './protocol.js';

// Few attempts, because a database that is down should not hold up the job. The workers' sweep records
// whatever is missed here.
const { recordUsage } = proxyLocalActivities<OutcomeActivities>({
  summary: 'Record usage',
  startToCloseTimeout: '1 minute',
  retry: { maximumAttempts: 2 },
});

type Outcome = Pick<JobProgress, 'state' | 'result' | 'reconciled' | 'error'>;

/** If clearing up fails, the outcome stands, and the next run or the workers' sweep clears up. */
export function endAs(
  { input, progress, update }: JobContext,
  outcome: Outcome,
  clearUp: () => Promise<void>,
): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    update({ ...outcome, endedAt: Date.now(), waitingFor: undefined, child: undefined });
    await Promise.allSettled([
      clearUp(),
      reportOutcome(input, summarizeJob(workflowInfo().workflowId, input.job, progress)),
    ]);
  });
}

/** Ends the job as cancelled or failed. Gives the failure for the workflow to throw. */
export async function endAsThrown(
  context: JobContext,
  error: Error,
  clearUp: () => Promise<void>,
): Promise<Error> {
  if (CancellationScope.current().consideredCancelled) {
    await endAs(context, { state: 'Cancelled' }, clearUp);
    return new CancelledFailure('The job was cancelled.');
  }
  const failure = inPlainWords(error);
  const state = failure.type === 'QuotaError' ? 'FailedOnQuota' : 'Failed';
  await endAs(context, { state, error: failure.message }, clearUp);
  return failure;
}

/** Makes an ended job known. Whatever fails here, the job's outcome stands. */
export async function reportOutcome(input: JobInput, summary: JobSummary): Promise<void> {
  const failed = summary.state !== 'Done' && summary.state !== 'Cancelled';
  log[failed ? 'error' : 'info'](`The job ended as ${summary.state}.`, { ...summary });
  const event = failed ? 'failed' : eventOfSuccess(input, summary);
  await Promise.allSettled([
    input.recordsUsage && recordUsage(summary),
    input.callsWebhook && event && callWebhook(input, summary, event),
  ]);
}

export function callWebhook(input: JobInput, summary: JobSummary, event: JobEvent): Promise<void> {
  return activitiesOn<OutcomeActivities>(input, input.queues.steps, 'Call the webhook').callWebhook(
    summary,
    event,
  );
}

/** Nobody watches a scheduled job, so its warning or its findings go to the webhook. */
function eventOfSuccess(
  { upkeep, announces }: JobInput,
  { state, warning, scheduled, reconciled }: JobSummary,
): JobEvent | undefined {
  if (state !== 'Done') return undefined;
  if (scheduled && reconciled && hasFaults(reconciled)) return 'faults';
  if (upkeep && warning) return 'warning';
  return announces ? 'finished' : undefined;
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
export async function beforeDeadline<T>({ input, progress }: JobContext, work: () => Promise<T>): Promise<T> {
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
