import type { Client } from '@temporalio/client';
import { COUNTERS_QUEUE } from '../workflows/counters-protocol.js';
import { type InventoryRole, ROLE_QUEUES } from '../workflows/job/protocol.js';

/** A live worker with a free slot polls at least once a minute. Temporal remembers a dead one for five. */
export const POLLER_SECONDS = 75;
const TASK_QUEUE_TYPE_ACTIVITY = 2;

export const INVENTORY_ROLES = Object.keys(ROLE_QUEUES) as InventoryRole[];

/** The identities of the workers that have lately asked for a role's work. */
export async function pollersOf(client: Client, role: InventoryRole | 'counters'): Promise<string[]> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: role === 'counters' ? COUNTERS_QUEUE : ROLE_QUEUES[role] },
    taskQueueType: TASK_QUEUE_TYPE_ACTIVITY,
  });
  return pollers
    .filter(({ lastAccessTime }) => Date.now() / 1000 - Number(lastAccessTime?.seconds) < POLLER_SECONDS)
    .map(({ identity }) => identity ?? '');
}

/** The roles that a scheduled job needs and no worker is polling for. */
export async function missingRoles(client: Client): Promise<InventoryRole[]> {
  const pollers = await Promise.all(INVENTORY_ROLES.map((role) => pollersOf(client, role)));
  return INVENTORY_ROLES.filter((_, index) => pollers[index]?.length === 0);
}
