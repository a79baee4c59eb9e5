// Each configuration is a Temporal Schedule, and is kept nowhere else.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  type ScheduleHandle,
  ScheduleNotFoundError,
  ScheduleOverlapPolicy,
} from '@temporalio/client';
import pMap from 'p-map';
import {
  ConfigurationError,
  InvalidConfigurationError,
  MOST_CONFIGURATIONS,
  parseConfiguration,
} from '../inventory/job/configuration.js';
import type { JobSummary } from '../inventory/job/summary.js';
import {
  refusedJobId,
  SCHEDULED_RECONCILE_WORKFLOW,
  type ScheduledInput,
} from '../workflows/job/protocol.js';
import {
  describeBadCron,
  ID_PREFIX,
  inputOf,
  jobIdOf,
  type Name,
  scheduleId,
  scheduleOf,
} from './configuration-schedule.js';
import type { ConfigurationStatus } from './job-types.js';
import { lastRunOf } from './jobs.js';
import { putSchedule } from './schedules.js';

/** Temporal's list of schedules lags behind a new one, usually by milliseconds. */
const LISTING_WAIT_MS = 5000;

export interface ConfigurationName extends Name {
  kind: 'inventory' | 'reconcile';
  enabled: boolean;
  /** Absent while it is disabled. */
  nextRunAt?: string;
  /** The longest time between two of its next few runs. */
  intervalSeconds: number;
  /** The ids of the last few workflows that its schedule started, oldest first. */
  started: string[];
}

/** Creates or replaces a configuration. A run in progress goes on as it began. */
export async function putConfiguration(client: Client, bucket: string, json: unknown): Promise<void> {
  const configuration = parseConfiguration(bucket, json);
  const options = scheduleOf({ bucket, configuration });
  const names = await listConfigurationNames(client, bucket);
  if (names.length >= MOST_CONFIGURATIONS && !names.some(({ id }) => id === configuration.Id)) {
    throw new ConfigurationError(
      'TooManyConfigurations',
      `A bucket has at most ${MOST_CONFIGURATIONS} configurations. Delete one first.`,
    );
  }
  try {
    await putSchedule(client, options);
  } catch (error) {
    if (!(error instanceof TypeError && configuration.Schedule.Cron)) throw error;
    throw new InvalidConfigurationError(describeBadCron(error.message));
  }
  await untilListed(client, [{ bucket, id: configuration.Id }]);
}

/** Waits for as long as more and more of them appear. */
export async function untilListed(client: Client, names: Name[]): Promise<void> {
  const unlisted = new Set(names.map(scheduleId));
  for (let deadline = Date.now() + LISTING_WAIT_MS; Date.now() < deadline; await sleep(200)) {
    for (const name of await listConfigurationNames(client))
      if (unlisted.delete(scheduleId(name))) deadline = Date.now() + LISTING_WAIT_MS;
    if (unlisted.size === 0) return;
  }
}

export async function getConfiguration(
  client: Client,
  bucket: string,
  id: string,
): Promise<ConfigurationStatus> {
  const stored = await readConfiguration(client, { bucket, id });
  const job = jobIdOf(stored);
  return { ...stored, job, lastRun: await lastAttemptOf(client, job) };
}

/** What the schedule itself holds, in one request. */
export async function readConfiguration(
  client: Client,
  { bucket, id }: Name,
): Promise<ScheduledInput & { nextRunAt?: string }> {
  const description = await withSchedule(client, bucket, id, (schedule) => schedule.describe());
  const { paused } = description.state;
  return {
    bucket,
    // It may have been paused in the Temporal UI.
    configuration: { ...inputOf(description).configuration, IsEnabled: !paused },
    nextRunAt: paused ? undefined : description.info.nextActionTimes[0]?.toISOString(),
  };
}

/** For `catch`, where a configuration that was listed may have been deleted since. */
export function noneIfAbsent(error: unknown): [] {
  if (error instanceof ConfigurationError) return [];
  throw error;
}

/** The job's last run, unless that was made by hand and the schedule has since been refused because of it. */
async function lastAttemptOf(client: Client, job: string): Promise<JobSummary | undefined> {
  const last = await lastRunOf(client, job);
  if (!last || last.scheduled) return last;
  const refused = await lastRunOf(client, refusedJobId(job));
  return refused && refused.startedAt > last.startedAt ? refused : last;
}

/** In order of bucket and id, those of one bucket or of all. One request gives a thousand. */
export async function listConfigurationNames(client: Client, only?: string): Promise<ConfigurationName[]> {
  const names: ConfigurationName[] = [];
  for await (const { scheduleId, action, state, info } of client.schedule.list({ pageSize: 1000 })) {
    const [prefix, bucket, id] = scheduleId.split('/');
    if (prefix === ID_PREFIX && bucket && id && (only ?? bucket) === bucket)
      names.push({
        bucket,
        id,
        kind: action?.workflowType === SCHEDULED_RECONCILE_WORKFLOW ? 'reconcile' : 'inventory',
        enabled: !state.paused,
        nextRunAt: state.paused ? undefined : info.nextActionTimes[0]?.toISOString(),
        intervalSeconds: longestGap(info.nextActionTimes) / 1000,
        started: info.recentActions.map((recent) => recent.action.workflow.workflowId),
      });
  }
  return names.sort(byName);
}

export function byName(a: Name, b: Name): number {
  return `${a.bucket}\0${a.id}` < `${b.bucket}\0${b.id}` ? -1 : 1;
}

function longestGap(times: Date[]): number {
  return Math.max(0, ...times.map((time, index) => Number(time) - Number(times[index - 1] ?? time)));
}

/** `after` and `limit` give a page of one bucket's ids. Each configuration costs two requests. */
export async function listConfigurations(
  client: Client,
  query: { bucket?: string; after?: string; limit?: number; inventoriesOnly?: boolean } = {},
): Promise<ConfigurationStatus[]> {
  const { bucket, after = '', limit, inventoriesOnly } = query;
  const names = (await listConfigurationNames(client, bucket)).filter(({ id }) => id > after);
  const found: ConfigurationStatus[] = [];
  const getIfPresent = (name: ConfigurationName): Promise<ConfigurationStatus | []> =>
    getConfiguration(client, name.bucket, name.id).catch(noneIfAbsent);
  // One that was just deleted may still be listed, and must not make a page look like the last.
  while (names.length > 0 && found.length !== limit) {
    const page = names.splice(0, (limit ?? Infinity) - found.length);
    const present = (await pMap(page, getIfPresent, { concurrency: 8 })).flat();
    found.push(...present.filter(({ configuration }) => !(inventoriesOnly && configuration.Reconcile)));
  }
  return found;
}

/** Its reports stay, and a run in progress goes on. */
export function deleteConfiguration(client: Client, bucket: string, id: string): Promise<void> {
  return withSchedule(client, bucket, id, (schedule) => schedule.delete());
}

/** Runs a configuration now, even a disabled one, unless a run of it is in progress. */
export function triggerConfiguration(
  client: Client,
  bucket: string,
  id: string,
): Promise<{ job: string; started: boolean }> {
  return withSchedule(client, bucket, id, async (schedule) => {
    const description = await schedule.describe();
    const job = jobIdOf(inputOf(description));
    const lastRun = await lastRunOf(client, job);
    const idle = description.info.runningActions.length === 0;
    const started = lastRun ? Boolean(lastRun.endedAt) && (idle || (await windsUp(schedule))) : idle;
    if (started) await schedule.trigger(ScheduleOverlapPolicy.SKIP);
    return { job, started };
  });
}

/** A schedule's own workflow ends a moment after its job, and until then a trigger would be dropped. */
async function windsUp(schedule: ScheduleHandle): Promise<boolean> {
  for (let look = 0; look < 10; look++) {
    if ((await schedule.describe()).info.runningActions.length === 0) return true;
    await sleep(500);
  }
  return false;
}

async function withSchedule<T>(
  client: Client,
  bucket: string,
  id: string,
  work: (schedule: ScheduleHandle) => Promise<T>,
): Promise<T> {
  try {
    return await work(client.schedule.getHandle(scheduleId({ bucket, id })));
  } catch (error) {
    if (!(error instanceof ScheduleNotFoundError)) throw error;
    throw noSuchConfiguration(bucket, id);
  }
}

export function noSuchConfiguration(bucket: string, id: string): ConfigurationError {
  return new ConfigurationError('NoSuchConfiguration', `Bucket "${bucket}" has no configuration "${id}".`);
}
