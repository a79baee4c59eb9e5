import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { inventoryActivities, outcomeActivities } from '../activities/inventory.js';
import { connectTemporal } from '../client/temporal.js';
import { messageOf, PermanentError } from '../errors.js';
import { jobId } from '../inventory/build-job.js';
import type { Job, JobResult } from '../inventory/job.js';
import type { Source } from '../inventory/sources/source.js';
import { createLogger } from '../log.js';
import type { Settings } from '../settings.js';
import { parseLocation } from '../storage/location.js';
import { openStorage } from '../storage/open.js';
import type { InventoryInput } from '../workflows/inventory-protocol.js';
import { countEnded, type Rerun, resultOf, startOrResume } from './local-job.js';
import { temporalForRun } from './local-temporal.js';
import { openOutcomes } from './outcomes.js';
import { hasSearchAttributes } from './search-attributes.js';
import { runWorkers } from './worker.js';

export interface LocalRun {
  settings: Settings;
  source: Source;
  /** Run one after another. They differ only in their bucket. */
  jobs: [Job, ...Job[]];
  rerun: Rerun;
  /** Stops the worker and leaves the job to be resumed. */
  signal: AbortSignal;
  say(notice: string): void;
  /** Is given each job once it has begun, and a promise of its result. */
  follow(job: Job, handle: WorkflowHandle, result: Promise<JobResult>): Promise<void>;
}

/** Runs jobs in this process, on a task queue that is private to them and to the data directory. */
export async function runLocally({
  settings,
  source,
  jobs,
  rerun,
  signal,
  say,
  follow,
}: LocalRun): Promise<void> {
  const identity = jobId(jobs.length === 1 ? jobs[0] : { ...jobs[0], bucket: '*' });
  const name = shortHash(identity);
  const queue = `stocktake-run-${name}-${shortHash(`${hostname()} ${settings.dataDir}`)}`;
  const root = settings.staging
    ? `${parseLocation(settings.staging).url}/${queue}`
    : join(settings.dataDir, 'staging', queue);
  const staging = await openStorage({ url: root });
  const interrupted = async (): Promise<never> => {
    if (!signal.aborted) await once(signal, 'abort');
    throw new Error('Stopped. The same command resumes the job.');
  };

  const log = createLogger(settings.logLevel ?? 'fatal');
  const temporal = await temporalForRun(join(settings.dataDir, 'runs', name));
  const outcomes = openOutcomes(settings);
  const recordUsage: typeof outcomes.recordUsage = (runs) =>
    outcomes.recordUsage(runs).catch((error) => say(`The job's usage is not recorded: ${messageOf(error)}`));
  let finished = false;
  try {
    const client = await connectTemporal(temporal.config);
    const searchable = temporal.shared && hasSearchAttributes(client);
    const worker = {
      taskQueue: queue,
      workflows: true,
      activities: {
        ...inventoryActivities({ staging, sourceOf: async () => source }),
        ...outcomeActivities({ ...outcomes, recordUsage }),
      },
      maxConcurrentActivityTaskExecutions: 2 * jobs[0].concurrency + 2,
      // Heartbeats feed the progress bar. With nobody watching, fewer save Temporal some work.
      maxHeartbeatThrottleInterval: process.stderr.isTTY ? 1000 : 3000,
      // After a kill, the workflow's next task should not wait long for the worker that had it cached.
      stickyQueueScheduleToStartTimeout: 1000,
    };
    const runAll = async (): Promise<void> => {
      const listing = (await searchable) ? 'searchable' : temporal.shared ? 'memo' : undefined;
      const ended = await countEnded(client, jobs, rerun);
      for (const [index, job] of jobs.entries()) {
        const { heartbeatSeconds, waitSeconds } = settings;
        const queues = { copy: queue, transfer: queue, steps: queue };
        const input: InventoryInput = {
          job,
          queues,
          heartbeatSeconds,
          waitSeconds,
          listing,
          ...outcomes.input,
        };
        const handle = client.workflow.getHandle(jobId(job));
        const starting = index < ended ? Promise.resolve(handle) : startOrResume(client, input, rerun, say);
        // What it has to say comes before the progress line. A refusal is the job's outcome, like any other failure.
        await starting.catch(() => {});
        const result = starting.then((started) =>
          resultOf(started).catch((error) => {
            finished = error instanceof PermanentError;
            throw error;
          }),
        );
        await follow(job, handle, Promise.race([result, interrupted()]));
        finished = job === jobs.at(-1);
      }
    };
    await runWorkers(temporal.config, [worker], log, runAll).finally(() => client.connection.close());
  } finally {
    await Promise.all([temporal.release(finished), outcomes.close()]);
  }
}

function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
