import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { declining, runActivity } from '../../activities/activity.js';
import { inventoryActivities, outcomeActivities } from '../../activities/inventory.js';
import { reconcileActivities } from '../../activities/reconcile.js';
import { upkeepActivities } from '../../activities/upkeep.js';
import type { Logger } from '../../base/log.js';
import { jobId } from '../../inventory/job/build.js';
import { reconcileJobId } from '../../reconcile/job/job.js';
import type { Settings } from '../../settings/settings.js';
import { pollersOf } from '../../temporal/pollers.js';
import { hasSearchAttributes, registerSearchAttributes } from '../../temporal/search-attributes.js';
import {
  type InventoryRole,
  OBJECTS_PER_INDEX_PART,
  ROLE_QUEUES,
  type ScheduleActivities,
} from '../../workflows/job/protocol.js';
import type { Outcomes } from '../outcomes.js';
import type { QueueWorker } from '../worker.js';
import type { JobSources } from './job-sources.js';
import { checkStaging, joinStaging } from './shared-staging.js';
import { keepSweeping } from './sweep.js';

/** A pause or a cancellation reaches an activity only with a heartbeat. */
const HEARTBEAT_MS = 2000;
const FIRST_POLL_WAIT_MS = 10_000;

export interface InventoryContext {
  settings: Settings;
  client: Client;
  sources: JobSources;
  outcomes: Outcomes;
  log: Logger;
}

export interface InventoryRoles {
  queues: Record<InventoryRole, QueueWorker>;
  /** Call it once the workers run. Of two that start together, neither sees the other before that. */
  confirmStaging(): Promise<void>;
  /** The workflow role's chores. */
  sweep(signal: AbortSignal): Promise<void>;
}

/** The workflow, copy and transfer roles. */
export async function prepareInventory(
  roles: InventoryRole[],
  { settings, client, sources, outcomes, log }: InventoryContext,
): Promise<InventoryRoles> {
  const { staging, stagingAt, identity } = await joinStaging(client, settings);
  await checkStaging(client, staging);
  if (roles.includes('workflow')) await registerSearchAttributes(client, log);

  let searchable = false;
  const prepareJob: ScheduleActivities['prepareJob'] = ({ bucket, configuration }) =>
    runActivity(async () => {
      const job = await sources.jobFor(bucket, configuration);
      searchable ||= await hasSearchAttributes(client);
      return {
        workflowId: 'with' in job ? reconcileJobId(job) : jobId(job),
        input: {
          job,
          queues: { steps: ROLE_QUEUES.workflow, copy: ROLE_QUEUES.copy, transfer: ROLE_QUEUES.transfer },
          heartbeatSeconds: settings.heartbeatSeconds,
          waitSeconds: settings.waitSeconds,
          deadlineHours: configuration.DeadlineHours ?? settings.deadlineHours,
          listing: searchable ? 'searchable' : 'memo',
          localSteps: true,
          ...outcomes.input,
          announces: configuration.Announce ?? settings.announce,
          upkeep: {
            maxLossPercent: configuration.MaxLossPercent ?? settings.maxLossPercent,
            objectsPerIndexPart: OBJECTS_PER_INDEX_PART,
            keep: configuration.Keep,
          },
        },
      };
    });
  const { copyGroup, copyGroups, transferGroups, ...steps } = inventoryActivities({
    staging,
    sourceOf: sources.sourceOf,
  });
  const { checkForLoss, indexFiles, ...upkeep } = upkeepActivities(staging);
  const fileWork = { transferGroups, ...upkeep };
  const { askAgain, joinSides, writeLists, ...reconcileSteps } = reconcileActivities({
    staging,
    stagingAt,
    choose: sources.choose,
  });
  const common = { identity, maxHeartbeatThrottleInterval: HEARTBEAT_MS };

  return {
    queues: {
      workflow: {
        ...common,
        taskQueue: ROLE_QUEUES.workflow,
        workflows: true,
        activities: {
          ...steps,
          ...reconcileSteps,
          checkForLoss,
          prepareJob,
          ...outcomeActivities(outcomes),
          // A small job tries these as local activities.
          ...(roles.includes('transfer')
            ? fileWork
            : declining(fileWork, 'This worker lacks the transfer role.')),
        },
        // How long a job waits for a worker that has died before another takes over.
        stickyQueueScheduleToStartTimeout: '3s',
      },
      copy: { ...common, taskQueue: ROLE_QUEUES.copy, activities: { copyGroup, copyGroups, askAgain } },
      transfer: {
        ...common,
        taskQueue: ROLE_QUEUES.transfer,
        activities: { ...fileWork, indexFiles, joinSides, writeLists },
      },
    },
    async confirmStaging() {
      const deadline = Date.now() + FIRST_POLL_WAIT_MS;
      for (const role of roles) {
        while (!(await pollersOf(client, role)).includes(identity) && Date.now() < deadline) await sleep(100);
      }
      await checkStaging(client, staging);
    },
    sweep: (signal) => keepSweeping({ client, staging, outcomes, log }, settings.sweepSeconds, signal),
  };
}
