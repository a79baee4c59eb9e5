import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import type { InventoryActivities, OutcomeActivities } from '../../activities/inventory.js';
import type { UpkeepActivities } from '../../activities/upkeep.js';
import type { JobInput } from './protocol.js';
import { retryPolicy } from './scheduling.js';

/** Temporal hands out tasks of priority 1 first, and 3 is its default. */
const URGENT_PRIORITY = 2;

type Activities = InventoryActivities & UpkeepActivities & OutcomeActivities;

/** A job's activities, each on its task queue and under its label in the Temporal UI. */
export interface JobActivities
  extends Omit<Activities, 'copyGroup' | 'transferGroups' | 'indexFiles' | 'recordUsage'> {
  /** These run many times, so each call has its own label. Urgent ones go ahead of others that wait for a worker. */
  copyGroup(label: string, urgent: boolean): Activities['copyGroup'];
  transferGroups(label: string, urgent: boolean): Activities['transferGroups'];
  indexFiles(label: string): Activities['indexFiles'];
}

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

export function jobActivities(input: JobInput): JobActivities {
  const { queues } = input;
  const on = (taskQueue: string, summary: string, urgent = false): Activities =>
    activitiesOn(input, taskQueue, summary, urgent);

  return {
    planJob: on(queues.steps, 'Check and plan the job').planJob,
    planRound: on(queues.steps, 'Plan what is left').planRound,
    copyGroup: (label, urgent) => on(queues.copy, label, urgent).copyGroup,
    transferGroups: (label, urgent) => on(queues.transfer, label, urgent).transferGroups,
    writeManifest: on(queues.steps, 'Write the manifest').writeManifest,
    publishReport: on(queues.steps, 'Write the checksum').publishReport,
    checkForLoss: on(queues.steps, 'Compare with the report before').checkForLoss,
    indexFiles: (label) => on(queues.transfer, label).indexFiles,
    writeIndex: on(queues.transfer, 'Write the folder index').writeIndex,
    pruneReports: on(queues.transfer, 'Remove old reports').pruneReports,
    clearRun: on(queues.steps, 'Clear up').clearRun,
    callWebhook: on(queues.steps, 'Call the webhook').callWebhook,
  };
}
