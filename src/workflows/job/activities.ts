import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import { type JobInput, retryPolicy } from './protocol.js';

/** Temporal hands out tasks of priority 1 first, and 3 is its default. */
const URGENT_PRIORITY = 2;

/** Activities on a task queue, under a label in the Temporal UI, with the limits and retries of a job's. */
export function activitiesOn<T extends object>(
  { heartbeatSeconds, waitSeconds }: JobInput,
  taskQueue: string,
  summary: string,
  urgent = false,
): T {
  return proxyActivities({
    taskQueue,
    summary,
    priority: urgent ? { priorityKey: URGENT_PRIORITY } : undefined,
    // Activities bound their own work; the heartbeat is what finds a dead worker.
    startToCloseTimeout: '25 hours',
    heartbeatTimeout: heartbeatSeconds * 1000,
    // Clearing up must not begin while a file may still be on its way.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: retryPolicy(waitSeconds),
  }) as T;
}
