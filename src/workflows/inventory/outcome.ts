import { ApplicationFailure, log, proxyLocalActivities } from '@temporalio/workflow';
import type { OutcomeActivities } from '../../activities/inventory.js';
import type { JobSummary } from '../../inventory/job/summary.js';
import type { InventoryInput } from './protocol.js';
import { inventorySteps } from './steps.js';

// Few attempts, because a database that is down should not hold up the job. The workers' sweep records
// whatever is missed here.
const { recordUsage } = proxyLocalActivities<OutcomeActivities>({
  summary: 'Record usage',
  startToCloseTimeout: '1 minute',
  retry: { maximumAttempts: 2 },
});

/** Makes an ended job known. Whatever fails here, the job's outcome stands. */
export async function reportOutcome(input: InventoryInput, summary: JobSummary): Promise<void> {
  const failed = summary.state !== 'Done' && summary.state !== 'Cancelled';
  log[failed ? 'error' : 'info'](`The job ended as ${summary.state}.`, { ...summary });
  await Promise.allSettled([
    input.recordsUsage && recordUsage(summary),
    input.callsWebhook && failed && inventorySteps(input)('steps', 'Call the webhook').callWebhook(summary),
  ]);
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
