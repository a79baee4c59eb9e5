import { defaultPayloadConverter, type WorkflowHandle } from '@temporalio/client';
import { type JobProgress, PROGRESS_QUERY } from '../workflows/inventory-protocol.js';

export interface JobStatus extends JobProgress {
  /** The steps that have failed and are being tried again. */
  retries: { step: string; attempt: number; reason: string }[];
}

/** A job's own account of itself, with the rows and retries of its running activities added. */
export async function jobStatus(handle: WorkflowHandle): Promise<JobStatus> {
  // In this order, a group that ends between the two calls is missed for a moment, not counted twice.
  const progress = await handle.query<JobProgress>(PROGRESS_QUERY);
  const pending = (await handle.describe()).raw.pendingActivities ?? [];
  const status: JobStatus = { ...progress, retries: [] };
  for (const {
    activityType,
    attempt,
    lastFailure,
    heartbeatDetails,
    lastHeartbeatTime,
    lastStartedTime,
  } of pending) {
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
