import type { InventoryActivities } from '../../activities/inventory.js';
import type { UpkeepActivities } from '../../activities/upkeep.js';
import { activitiesOn } from '../job/activities.js';
import type { JobInput } from '../job/protocol.js';

type Activities = InventoryActivities & UpkeepActivities;

/** A job's activities, each on its task queue and under its label in the Temporal UI. */
export interface JobActivities extends Omit<Activities, 'copyGroup' | 'transferGroups' | 'indexFiles'> {
  /** These run many times, so each call has its own label. Urgent ones go ahead of others that wait for a worker. */
  copyGroup(label: string, urgent: boolean): Activities['copyGroup'];
  transferGroups(label: string, urgent: boolean): Activities['transferGroups'];
  indexFiles(label: string): Activities['indexFiles'];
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
  };
}
