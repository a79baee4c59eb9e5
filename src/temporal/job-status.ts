import {
  defaultPayloadConverter,
  type WorkflowClient,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { type JobProgress, PROGRESS_QUERY } from '../workflows/job/protocol.js';
import type { Retry } from './job-types.js';

export interface JobStatus extends JobProgress {
  retries: Retry[];
}

/** A running job's own account of itself, with the rows and retries of its activities added. */
export async function jobStatus(client: WorkflowClient, job: string): Promise<JobStatus> {
  const handle = client.getHandle(job);
  // In this order, a group that ends between the two calls is missed for a moment, not counted twice.
  const progress = await handle.query<JobProgress>(PROGRESS_QUERY);
  return statusOf(client, progress, await handle.describe());
}

/** While a reconciliation waits for one of its inventories, it has that one's counts and retries. */
export async function statusOf(
  client: WorkflowClient,
  progress: JobProgress,
  description: WorkflowExecutionDescription,
): Promise<JobStatus> {
  const own = withWorkInFlight(progress, description);
  const child = progress.child && (await jobStatus(client, progress.child).catch(() => undefined));
  if (!child) return own;
  const { objects, estimatedObjects, paceFrom, waitingFor, retries } = child;
  return { ...own, objects, estimatedObjects, paceFrom, waitingFor, retries };
}

export function withWorkInFlight(
  progress: JobProgress,
  { raw, closeTime }: WorkflowExecutionDescription,
): JobStatus {
  const status: JobStatus = { ...progress, retries: [] };
  for (const activity of (!closeTime && raw.pendingActivities) || []) {
    const { activityType, attempt, lastFailure, heartbeatDetails, lastHeartbeatTime, lastStartedTime } =
      activity;
    const payload = heartbeatDetails?.payloads?.[0];
    // Heartbeat details outlive the attempt that sent them.
    const beating = lastStartedTime && Number(lastHeartbeatTime?.seconds) >= Number(lastStartedTime.seconds);
    const rows =
      (beating && payload && defaultPayloadConverter.fromPayload<number | undefined>(payload)) || 0;
    status.objects += rows;
    if (lastFailure && rows === 0) {
      const reason = lastFailure.applicationFailureInfo?.type?.endsWith('Error') && lastFailure.message;
      status.retries.push({
        step: activityType?.name ?? '',
        attempt: attempt ?? 1,
        reason: reason || 'its worker stopped',
      });
    }
  }
  return status;
}
