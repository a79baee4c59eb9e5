import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import type { InventoryActivities, OutcomeActivities } from '../../activities/inventory.js';
import type { UpkeepActivities } from '../../activities/upkeep.js';
import type { InventoryInput } from './protocol.js';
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

export function jobActivities({ queues, heartbeatSeconds, waitSeconds }: InventoryInput): JobActivities {
  const on = (taskQueue: string, summary: string, urgent = false): Activities =>
    proxyActivities<Activities>({
      taskQueue,
      summary,
      priority: urgent ? { priorityKey: URGENT_PRIORITY } : undefined,
      // Activities bound their own work; the heartbeat is what finds a dead worker.
      startToCloseTimeout: '25 hours',
      heartbeatTimeout: heartbeatSeconds * 1000,
      // Clearing up must not begin while a file may still be on its way.
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      retry: retryPolicy(waitSeconds),
    });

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
