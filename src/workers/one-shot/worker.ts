// The worker inside a command or a library call. It knows no particular workflow.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowFailedError } from '@temporalio/client';
import { outcomeActivities } from '../../activities/inventory.js';
import { messageOf, PermanentError } from '../../base/errors.js';
import { createLogger } from '../../base/log.js';
import { connectTemporal } from '../../temporal/connect.js';
import { type JobStatus, jobStatus } from '../../temporal/job-status.js';
import { hasSearchAttributes } from '../../temporal/search-attributes.js';
import type { InventoryInput } from '../../workflows/job/protocol.js';
import { openOutcomes } from '../outcomes.js';
import { runWorkers } from '../worker.js';
import type { RunEnvironment } from './environment.js';
import { resultOf } from './result.js';
import { type JobStart, startOrResume } from './resume.js';

export interface OwnWorkerOptions {
  activities: object;
  /** How many of them may run at once. */
  slots: number;
  /** How often to ask a job for its status. Each time costs Temporal a little. */
  statusIntervalMs: number;
}

export interface OwnWorker {
  client: Client;
  /** All of a job's input but the job. */
  input: Omit<InventoryInput, 'job'>;
  /** Starts or resumes a job, and waits for it. If the job fails, a PermanentError gives its own words. */
  run<T>(start: JobStart, watcher: Watcher): Promise<T>;
}

export interface Watcher {
  /** Comes after any notice about resuming. */
  onStart(): void;
  onStatus(status: JobStatus): void;
}

/** Runs a worker on the environment's queue until `work` settles, and then releases the environment. */
export async function withOwnWorker<T>(
  environment: RunEnvironment,
  { activities, slots, statusIntervalMs }: OwnWorkerOptions,
  work: (worker: OwnWorker) => Promise<T>,
): Promise<T> {
  const { settings, temporal, queue, signal, say } = environment;
  const outcomes = openOutcomes(settings);
  const recordUsage: typeof outcomes.recordUsage = (runs) =>
    outcomes.recordUsage(runs).catch((error) => say(`The job's usage is not recorded: ${messageOf(error)}`));
  const queueWorker = {
    taskQueue: queue,
    workflows: true,
    activities: { ...activities, ...outcomeActivities({ ...outcomes, recordUsage }) },
    maxConcurrentActivityTaskExecutions: slots,
    // Heartbeats carry the rows that a status counts. When few are asked for, fewer save Temporal some work.
    maxHeartbeatThrottleInterval: Math.min(3000, Math.max(1000, statusIntervalMs)),
    // After a kill, the workflow's next task should not wait long for the worker that had it cached.
    stickyQueueScheduleToStartTimeout: 1000,
  };
  /** For each job that was asked for, whether it is known to have ended. */
  const ended = new Map<string, boolean>();

  async function run<R>(client: Client, start: JobStart, watcher: Watcher): Promise<R> {
    ended.set(start.workflowId, false);
    const handle = await startOrResume(client, start, environment);
    watcher.onStart();
    const settled = new AbortController();
    try {
      const watching = watch(client, start.workflowId, statusIntervalMs, watcher, settled.signal);
      const result = await Promise.race([
        resultOf<R>(handle, environment, settled.signal),
        watching,
        whenAborted(signal, settled.signal),
      ]);
      ended.set(start.workflowId, true);
      return result;
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      ended.set(start.workflowId, true);
      throw inOwnWords(error);
    } finally {
      settled.abort();
    }
  }

  let client: Client | undefined;
  try {
    const connected = await connectTemporal(temporal.config);
    client = connected;
    const searchable = temporal.shared && hasSearchAttributes(client);
    return await runWorkers(
      temporal.config,
      [queueWorker],
      createLogger(settings.logLevel ?? 'fatal'),
      async () => {
        const input: OwnWorker['input'] = {
          queues: { copy: queue, transfer: queue, steps: queue },
          heartbeatSeconds: settings.heartbeatSeconds,
          waitSeconds: settings.waitSeconds,
          listing: (await searchable) ? 'searchable' : temporal.shared ? 'memo' : undefined,
          localSteps: true,
          ...outcomes.input,
        };
        // A job that was started now would be left without a worker, and would keep its schedule from running.
        signal.throwIfAborted();
        return work({ client: connected, input, run: (start, watcher) => run(connected, start, watcher) });
      },
    );
  } finally {
    await client?.connection.close();
    const finished = ended.size > 0 && [...ended.values()].every(Boolean);
    await Promise.all([temporal.release(finished), outcomes.close()]);
  }
}

/** Gives the job's status to the watcher again and again, until `until` aborts. */
async function watch(
  client: Client,
  job: string,
  intervalMs: number,
  watcher: Watcher,
  until: AbortSignal,
): Promise<never> {
  for (;;) {
    await sleep(intervalMs, undefined, { signal: until });
    const status = await jobStatus(client.workflow, job).catch(() => undefined);
    if (status && !status.endedAt && !until.aborted) watcher.onStatus(status);
  }
}

/** Rejects with the signal's reason. */
async function whenAborted(signal: AbortSignal, until: AbortSignal): Promise<never> {
  if (!signal.aborted) await once(signal, 'abort', { signal: until });
  throw signal.reason;
}

function inOwnWords({ cause, message }: WorkflowFailedError): PermanentError {
  if (cause?.name === 'CancelledFailure') return new PermanentError('The job was cancelled.');
  if (cause?.name === 'TerminatedFailure') return new PermanentError('The job was terminated.');
  return new PermanentError(cause?.message ?? message);
}
