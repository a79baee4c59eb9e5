import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { inventoryActivities, outcomeActivities, scheduleActivities } from '../activities/inventory.js';
import { pollersOf } from '../client/pollers.js';
import { jobId } from '../inventory/build-job.js';
import type { Logger } from '../log.js';
import type { Settings } from '../settings.js';
import { type InventoryRole, ROLE_QUEUES } from '../workflows/inventory-protocol.js';
import type { JobSources } from './job-sources.js';
import type { Outcomes } from './outcomes.js';
import { hasSearchAttributes, registerSearchAttributes } from './search-attributes.js';
import { checkStaging, joinStaging } from './shared-staging.js';
import { keepSweeping } from './sweep.js';
import type { QueueWorker } from './worker.js';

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
  const { staging, identity } = await joinStaging(client, settings);
  await checkStaging(client, staging);
  if (roles.includes('workflow')) await registerSearchAttributes(client, log);

  let searchable = false;
  const scheduling = scheduleActivities(async ({ bucket, configuration }) => {
    const job = await sources.jobFor(bucket, configuration);
    searchable ||= await hasSearchAttributes(client);
    return {
      workflowId: jobId(job),
      input: {
        job,
        queues: { steps: ROLE_QUEUES.workflow, copy: ROLE_QUEUES.copy, transfer: ROLE_QUEUES.transfer },
        heartbeatSeconds: settings.heartbeatSeconds,
        waitSeconds: settings.waitSeconds,
        deadlineHours: configuration.DeadlineHours ?? settings.deadlineHours,
        listing: searchable ? 'searchable' : 'memo',
        ...outcomes.input,
      },
    };
  });
  const { copyGroup, transferGroups, ...steps } = inventoryActivities({
    staging,
    sourceOf: sources.sourceOf,
  });
  const common = { identity, maxHeartbeatThrottleInterval: HEARTBEAT_MS };

  return {
    queues: {
      workflow: {
        ...common,
        taskQueue: ROLE_QUEUES.workflow,
        workflows: true,
        activities: { ...steps, ...scheduling, ...outcomeActivities(outcomes) },
        // How long a job waits for a worker that has died before another takes over.
        stickyQueueScheduleToStartTimeout: '3s',
      },
      copy: { ...common, taskQueue: ROLE_QUEUES.copy, activities: { copyGroup } },
      transfer: { ...common, taskQueue: ROLE_QUEUES.transfer, activities: { transferGroups } },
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
