import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { jobId } from '../../inventory/job/build.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import type { Source } from '../../inventory/job/source.js';
import { type Settings, stagingLocation } from '../../settings/settings.js';
import { openStorage } from '../../storage/open.js';
import type { Rerun } from './start.js';
import { temporalForRun } from './temporal.js';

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
export async function runLocally(run: LocalRun): Promise<void> {
  const { settings, jobs } = run;
  const name = shortHash(jobId(jobs.length === 1 ? jobs[0] : { ...jobs[0], bucket: '*' }));
  const queue = `stocktake-run-${name}-${shortHash(`${hostname()} ${settings.dataDir}`)}`;
  const staging = await openStorage(stagingLocation(settings, queue));

  // The SDK takes half a second to load, and a private server can start meanwhile.
  const [temporal, { runJobs }] = await Promise.all([
    temporalForRun(join(settings.dataDir, 'runs', name)),
    import('./worker.js'),
  ]);
  await runJobs(run, { temporal, queue, staging });
}

function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
