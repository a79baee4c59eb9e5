import { once } from 'node:events';
import { inventoryActivities, outcomeActivities } from '../../activities/inventory.js';
import { messageOf, PermanentError } from '../../base/errors.js';
import { createLogger } from '../../base/log.js';
import { jobId } from '../../inventory/job/build.js';
import type { Storage } from '../../storage/storage.js';
import { connectTemporal } from '../../temporal/connect.js';
import { hasSearchAttributes } from '../../temporal/search-attributes.js';
import type { InventoryInput } from '../../workflows/inventory/protocol.js';
import { openOutcomes } from '../outcomes.js';
import { runWorkers } from '../worker.js';
import type { LocalRun } from './run.js';
import { countEnded, resultOf, startOrResume } from './start.js';
import type { RunTemporal } from './temporal.js';

/** Runs a worker on `queue` until the jobs have ended or are interrupted, and then releases Temporal. */
export async function runJobs(
  { settings, source, jobs, rerun, signal, say, follow }: LocalRun,
  { temporal, queue, staging }: { temporal: RunTemporal; queue: string; staging: Storage },
): Promise<void> {
  const interrupted = (signal.aborted ? Promise.resolve() : once(signal, 'abort')).then((): never => {
    throw new Error('Stopped. The same command resumes the job.');
  });
  interrupted.catch(() => {});

  const log = createLogger(settings.logLevel ?? 'fatal');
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
        await follow(job, handle, Promise.race([result, interrupted]));
        finished = job === jobs.at(-1);
      }
    };
    await runWorkers(temporal.config, [worker], log, runAll).finally(() => client.connection.close());
  } finally {
    await Promise.all([temporal.release(finished), outcomes.close()]);
  }
}
