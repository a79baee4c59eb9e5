import {
  type Client,
  isGrpcServiceError,
  ScheduleAlreadyRunning,
  type ScheduleOptions,
} from '@temporalio/client';
import pRetry from 'p-retry';

const INVALID_ARGUMENT = 3;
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

/**
 * Why Temporal would refuse a cron expression, if it would. Only the server has the parser. It checks an update
 * before it looks for the schedule, so updating one that does not exist asks the question and changes nothing.
 */
export async function faultInCron(client: Client, cron: string): Promise<string | undefined> {
  const error = await client.workflowService
    .updateSchedule({
      namespace: client.options.namespace,
      scheduleId: 'stocktake/no-such-schedule',
      schedule: { spec: { cronString: [cron] } },
    })
    .catch((error: unknown) => error);
  if (!isGrpcServiceError(error) || error.code !== INVALID_ARGUMENT) return undefined;
  return /^Invalid schedule spec: (.*)/s.exec(error.details)?.[1];
}
