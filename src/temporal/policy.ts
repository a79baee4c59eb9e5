import { isDeepStrictEqual } from 'node:util';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { Policy } from '../counters/policy.js';
import { COUNTERS_QUEUE, POLICY_WORKFLOW_ID } from '../workflows/counters-protocol.js';

/** Undefined until a worker has run or the watchlist has been changed. */
export async function fetchPolicy(client: Client): Promise<Policy | undefined> {
  try {
    const { memo, status } = await client.workflow.getHandle(POLICY_WORKFLOW_ID).describe();
    return status.name === 'RUNNING' ? (memo?.policy as Policy) : undefined;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** Once this returns, every new client gets the policy. A new run also leaves the old names to expire. */
export async function publishPolicy(client: Client, policy: Policy): Promise<void> {
  if (isDeepStrictEqual(await fetchPolicy(client), policy)) return;
  await client.workflow.start('clientPolicy', {
    workflowId: POLICY_WORKFLOW_ID,
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    taskQueue: COUNTERS_QUEUE,
    memo: { policy },
    staticSummary: 'The watchlist and the slice length, for clients to read',
  });
}
