import {
  defaultPayloadConverter,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import { type JobProgress, PROGRESS_QUERY } from '../workflows/inventory/protocol.js';
import type { Retry } from './job-types.js';

export interface JobStatus extends JobProgress {
  retries: Retry[];
}

/** A running job's own account of itself, with the rows and retries of its activities added. */
export async function jobStatus(handle: WorkflowHandle): Promise<JobStatus> {
  // In this order, a group that ends between the two calls is missed for a moment, not counted twice.
  const progress = await handle.query<JobProgress>(PROGRESS_QUERY);
  return withWorkInFlight(progress, await handle.describe());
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
