import { basename, dirname } from 'node:path';
import { inventoryActivities } from '../../activities/inventory.js';
import { messageOf, PermanentError } from '../../base/errors.js';
import { jobId } from '../../inventory/job/build.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import { openDestination } from '../../inventory/job/run.js';
import { CHECKSUM_FILE } from '../../report-format/manifest.js';
import { INVENTORY_WORKFLOW, jobStartOptions } from '../../workflows/job/protocol.js';
import type { RunEnvironment } from './environment.js';
import type { InventoryJobs } from './inventory-jobs.js';
import type { InventoryOptions, InventoryProgress, InventoryResult } from './inventory-options.js';
import { earlierResults, type JobStart } from './resume.js';
import { type OwnWorker, withOwnWorker } from './worker.js';

export const PROGRESS_INTERVAL_MS = 1000;

/**
 * Runs the jobs one after another. With `allBuckets`, one that fails does not stop the rest, and all failures are
 * thrown at the end. `began` is when the caller began to wait, by `performance.now()`.
 */
export function runInventoryJobs(
  environment: RunEnvironment,
  { source, jobs, refusals }: InventoryJobs,
  options: InventoryOptions,
  began: number,
): Promise<InventoryResult[]> {
  const workerOptions = {
    activities: inventoryActivities({ staging: environment.staging, sourceOf: async () => source }),
    slots: 2 * jobs[0].concurrency + 2,
    statusIntervalMs: options.progressIntervalMs ?? PROGRESS_INTERVAL_MS,
  };
  return withOwnWorker(environment, workerOptions, async (worker) => {
    const startOf = (job: Job): JobStart => ({
      ...jobStartOptions({ ...worker.input, job }),
      workflowType: INVENTORY_WORKFLOW,
      workflowId: jobId(job),
    });
    const earlier = await earlierResults<JobResult>(worker.client, jobs.map(startOf), environment.rerun);
    const results: InventoryResult[] = [];
    const failures = [...refusals];
    for (const [index, job] of jobs.entries()) {
      try {
        const start = { ...startOf(job), wasUnfinished: jobId(job) === earlier.unfinished };
        const report =
          (await ifStillThere(job, earlier.results[index])) ??
          (await runShowingProgress<JobResult>(worker, start, job.bucket, options));
        const result = {
          job: start.workflowId,
          ...report,
          seconds: Math.round(performance.now() - began) / 1000,
        };
        results.push(result);
        options.onResult?.(result);
      } catch (error) {
        if (!options.allBuckets || !(error instanceof PermanentError)) throw error;
        failures.push(`${job.bucket}: ${messageOf(error)}`);
      }
      began = performance.now();
    }
    if (failures.length > 0) throw new PermanentError(failures.join('\n'));
    return results;
  });
}

/** A report may have been removed while its command was stopped. */
async function ifStillThere(job: Job, result: JobResult | undefined): Promise<JobResult | undefined> {
  if (!result) return undefined;
  const { destination, base } = await openDestination(job);
  const checksum = `${base}${basename(dirname(result.manifest))}/${CHECKSUM_FILE}`;
  return (await destination.size(checksum)) === undefined ? undefined : result;
}

export async function runShowingProgress<Result extends { objects: number }>(
  worker: OwnWorker,
  start: JobStart,
  bucket: string,
  { onProgress }: Pick<InventoryOptions, 'onProgress'>,
): Promise<Result> {
  const show = (progress: Partial<InventoryProgress>): void =>
    onProgress?.({
      job: start.workflowId,
      bucket,
      state: 'Plan',
      paused: false,
      objects: 0,
      retries: [],
      ...progress,
    });
  const result = await worker.run<Result>(start, {
    onStart: () => show({}),
    onStatus: ({ state, paused, objects, estimatedObjects, waitingFor, retries }) =>
      show({ state, paused, objects, estimatedObjects: estimatedObjects || undefined, waitingFor, retries }),
  });
  show({ state: 'Done', objects: result.objects });
  return result;
}
