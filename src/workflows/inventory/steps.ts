import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import type { InventoryActivities, OutcomeActivities } from '../../activities/inventory.js';
import type { InventoryInput } from './protocol.js';

const LONGEST_RETRY_SECONDS = 10;
/** Temporal hands out tasks of priority 1 first, and 3 is its default. */
const URGENT_PRIORITY = 2;

type Activities = InventoryActivities & OutcomeActivities;

/**
 * Gives the activities on one of the job's queues, under a label for the Temporal UI. Urgent ones go ahead of
 * others that wait for a worker.
 */
export type Steps = (queue: keyof InventoryInput['queues'], summary: string, urgent?: boolean) => Activities;

export function inventorySteps({ queues, heartbeatSeconds, waitSeconds }: InventoryInput): Steps {
  return (queue, summary, urgent) =>
    proxyActivities<Activities>({
      priority: urgent ? { priorityKey: URGENT_PRIORITY } : undefined,
      taskQueue: queues[queue],
      summary,
      // Activities bound their own work; the heartbeat is what finds a dead worker.
      startToCloseTimeout: '25 hours',
      heartbeatTimeout: heartbeatSeconds * 1000,
      // Clearing up must not begin while a file may still be on its way.
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      // Attempts are counted, not time, so that the hours between a kill and a resume cost nothing.
      retry: {
        initialInterval: 500,
        maximumInterval: LONGEST_RETRY_SECONDS * 1000,
        maximumAttempts: 4 + Math.ceil(waitSeconds / LONGEST_RETRY_SECONDS),
      },
    });
}
