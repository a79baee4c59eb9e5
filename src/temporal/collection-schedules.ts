import { type Client, type ScheduleOptions, ScheduleOverlapPolicy } from '@temporalio/client';
import { RING_POSITIONS, timetableOf } from '../counters/slices.js';
import { COUNTERS_QUEUE, collectionScheduleId } from '../workflows/counters-protocol.js';
import { putSchedule } from './schedules.js';

/** Creates or updates the schedule of each ring position. Any number of workers may do so at once. */
export async function ensureCollectionSchedules(client: Client, sliceSeconds: number): Promise<void> {
  await Promise.all(
    Array.from({ length: RING_POSITIONS }, (_, position) =>
      putSchedule(client, scheduleOf(position, sliceSeconds)),
    ),
  );
}

function scheduleOf(position: number, sliceSeconds: number): ScheduleOptions {
  const lap = RING_POSITIONS * sliceSeconds;
  const offset = (position * sliceSeconds + timetableOf(sliceSeconds).collect) % lap;
  // A lap later the slice has expired, and intake commits it. So a long outage leaves no backlog of runs.
  const useful = `${lap + 10}s` as const;
  return {
    scheduleId: collectionScheduleId(position),
    spec: { intervals: [{ every: `${lap}s`, offset: `${offset}s` }] },
    policies: { overlap: ScheduleOverlapPolicy.ALLOW_ALL, catchupWindow: useful },
    action: {
      type: 'startWorkflow',
      workflowType: 'collectSlice',
      workflowId: collectionScheduleId(position),
      args: [position, sliceSeconds],
      taskQueue: COUNTERS_QUEUE,
      workflowExecutionTimeout: useful,
      staticSummary: `Commit the slice at ring position ${position}`,
    },
  };
}
