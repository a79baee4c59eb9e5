// How a configuration is written as a Temporal Schedule, and read back from one.
import { type ScheduleDescription, type ScheduleOptions, ScheduleOverlapPolicy } from '@temporalio/client';
import { jobId } from '../inventory/job/build.js';
import { jobOf } from '../inventory/job/configuration.js';
import { reconcileJobId, reconcileJobOf } from '../reconcile/job/job.js';
import {
  type AnyJob,
  describeJob,
  ROLE_QUEUES,
  SCHEDULED_RECONCILE_WORKFLOW,
  SCHEDULED_WORKFLOW,
  type ScheduledInput,
} from '../workflows/job/protocol.js';

export const ID_PREFIX = 'configuration';
const CRON_OF = { Daily: '0 0 * * *', Weekly: '0 0 * * SUN' };

export interface Name {
  bucket: string;
  id: string;
}

export function scheduleId({ bucket, id }: Name): string {
  return `${ID_PREFIX}/${bucket}/${id}`;
}

export function scheduleOf(input: ScheduledInput): ScheduleOptions {
  const { bucket, configuration } = input;
  const { Frequency = 'Daily', Cron = CRON_OF[Frequency] } = configuration.Schedule;
  const id = scheduleId({ bucket, id: configuration.Id });
  return {
    scheduleId: id,
    spec: { cronExpressions: [Cron] },
    // Of all the runs that an outage held back, one starts and the rest are skipped as overlapping it.
    policies: { overlap: ScheduleOverlapPolicy.SKIP, catchupWindow: '365 days' },
    state: { paused: !configuration.IsEnabled },
    action: {
      type: 'startWorkflow',
      workflowType: configuration.Reconcile ? SCHEDULED_RECONCILE_WORKFLOW : SCHEDULED_WORKFLOW,
      workflowId: id,
      taskQueue: ROLE_QUEUES.workflow,
      args: [input],
      staticSummary: describeJob(askedBy(input)),
    },
  };
}

export function inputOf({ action }: ScheduleDescription): ScheduledInput {
  return action.args?.[0] as ScheduledInput;
}

export function jobIdOf(input: ScheduledInput): string {
  const job = askedBy(input);
  return 'with' in job ? reconcileJobId(job) : jobId(job);
}

function askedBy({ bucket, configuration }: ScheduledInput): AnyJob {
  return reconcileJobOf(bucket, configuration) ?? jobOf(bucket, configuration);
}

export function describeBadCron(reason: string): string {
  return `Schedule.Cron: ${reason}. Write it like "30 2 * * *".`;
}
