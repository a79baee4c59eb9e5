// Where each step of a job runs.
//
// A local activity costs Temporal a twentieth of an ordinary one, so a step that should be brief is tried as one
// first. But its result is recorded only with the next ordinary activity. Until then another worker can take the job
// over and do the step again, while the first carries on. So these steps are never local:
//
// - Copy, because only the files of the attempt that is recorded may be delivered.
// - The checksum, because no worker may write it once another can still cancel the job.
// - Planning afresh after a disordered read, because it clears the staging that a repeated transfer would need.
import { proxyLocalActivities, TemporalFailure } from '@temporalio/workflow';
import type { InventoryActivities } from '../../activities/inventory.js';
import type { UpkeepActivities } from '../../activities/upkeep.js';
import { activitiesOn } from '../job/activities.js';
import type { JobContext } from '../job/context.js';
import { type JobInput, type JobProgress, LOCAL_STEP_SECONDS } from '../job/protocol.js';

type Activities = InventoryActivities & UpkeepActivities;

/** A job with fewer objects than this is small. Its steps go ahead of those of larger jobs that wait for a worker. */
const SMALL_JOB_OBJECTS = 1_000_000;
/** Listing or clearing up after this many groups and files takes only a few requests. */
const FEW_FILES = 500;

/** A job's activities, each on its task queue and under its label in the Temporal UI. */
export interface JobActivities
  extends Omit<Activities, 'copyGroup' | 'copyGroups' | 'transferGroups' | 'indexFiles'> {
  /** These run many times, so each call has its own label. */
  copyGroup(label: string): Activities['copyGroup'];
  copyGroups(label: string): Activities['copyGroups'];
  transferGroups(label: string, isBrief: boolean): Activities['transferGroups'];
  indexFiles(label: string): Activities['indexFiles'];
}

export function jobActivities({ input, progress, update }: JobContext): JobActivities {
  function step<Name extends keyof Activities>(
    name: Name,
    queue: keyof JobInput['queues'],
    summary: string,
    isBrief: (progress: JobProgress) => boolean = () => false,
  ): Activities[Name] {
    type Step = Record<Name, (...args: unknown[]) => Promise<unknown>>;
    function ordinarily(args: unknown[]): Promise<unknown> {
      if (input.localSteps) update({}, 'waits');
      const urgent = queue !== 'steps' && isSmall(progress);
      return activitiesOn<Step>(input, input.queues[queue], summary, urgent)[name](...args);
    }
    return ((...args: unknown[]) => {
      if (!input.localSteps || !isBrief(progress)) return ordinarily(args);
      const attempt = locally<Step>(summary)[name](...args);
      return attempt.catch((error) => {
        if (!(error instanceof TemporalFailure)) throw error;
        // Whatever the cause, the ordinary activity decides. Its retries can be seen, and its failure is recorded.
        return ordinarily(args);
      });
    }) as Activities[Name];
  }

  return {
    planJob: (request) =>
      step('planJob', 'steps', 'Check and plan the job', () => request.reason !== 'disordered')(request),
    planRound: step('planRound', 'steps', 'Plan what is left'),
    copyGroup: (label) => step('copyGroup', 'copy', label),
    copyGroups: (label) => step('copyGroups', 'copy', label),
    transferGroups: (label, isBrief) => step('transferGroups', 'transfer', label, () => isBrief),
    writeManifest: step('writeManifest', 'steps', 'Write the manifest', hasFewFiles),
    // Lists would show the state for a moment only, at half the cost of this activity.
    publishReport: activitiesOn<Activities>(input, input.queues.steps, 'Write the checksum').publishReport,
    checkForLoss: step('checkForLoss', 'steps', 'Compare with the report before', () => true),
    indexFiles: (label) => step('indexFiles', 'transfer', label),
    writeIndex: step('writeIndex', 'transfer', 'Write the folder index', isSmall),
    pruneReports: step('pruneReports', 'transfer', 'Remove old reports', isSmall),
    clearRun: step('clearRun', 'steps', 'Clear up', hasFewFiles),
  };
}

function locally<T extends object>(summary: string): T {
  return proxyLocalActivities({
    summary,
    scheduleToCloseTimeout: LOCAL_STEP_SECONDS * 1000,
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumAttempts: 1 },
  }) as T;
}

function isSmall({ objects, estimatedObjects }: JobProgress): boolean {
  return Math.max(objects, estimatedObjects) < SMALL_JOB_OBJECTS;
}

function hasFewFiles({ groups, files }: JobProgress): boolean {
  return groups + files < FEW_FILES;
}
