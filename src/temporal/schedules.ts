import { type Client, ScheduleAlreadyRunning, type ScheduleOptions } from '@temporalio/client';
import pRetry from 'p-retry';

/** What Temporal answers about a schedule while its own workflow for it is recovering, as after a restart. */
const FAILED_PRECONDITION = 9;

/** Creates a schedule, or replaces the one with its id. Without `state`, one that was paused stays so. */
export async function putSchedule(client: Client, options: ScheduleOptions): Promise<void> {
  try {
    await client.schedule.create(options);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    const schedule = client.schedule.getHandle(options.scheduleId);
    await pRetry(() => schedule.update(({ state }) => ({ state, ...options })), {
      retries: 6,
      shouldRetry: ({ error }) =>
        (error.cause as { code?: number } | undefined)?.code === FAILED_PRECONDITION,
    });
  }
}
