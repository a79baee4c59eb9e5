// What `runInventory` takes and gives. It is apart from the code, so that the library's types need none of Temporal's.
import type { Job, JobResult } from '../../inventory/job/job.js';
import type { SourceFlags } from '../../inventory/sources/choose.js';
import type { Settings } from '../../settings/settings.js';
import type { Prefixed } from '../../storage/s3-options.js';
import type { JobDetails } from '../../temporal/job-types.js';

/** Each option that is not explained here is the flag of `inventory run` with the same name. */
export interface InventoryOptions
  extends SourceFlags,
    Prefixed<'to'>,
    Partial<Omit<Job, 'source' | 'destination' | 'skipMissingFields'>> {
  allBuckets?: boolean;
  to?: string;
  resume?: boolean;
  restart?: boolean;
  /** Laid over the environment and stocktake.yaml. */
  settings?: Partial<Settings>;
  /** Stops the job, and rejects with the signal's reason. The same call resumes it. */
  signal?: AbortSignal;
  /** Called when a job begins, every `progressIntervalMs` (1,000), and when it is done. */
  onProgress?(progress: InventoryProgress): void;
  progressIntervalMs?: number;
  /** Given what the command would say on standard error, such as that a job is being resumed. */
  onNotice?(notice: string): void;
  /** Called as each report is done. With `allBuckets`, it is the way to learn of them if another bucket fails. */
  onResult?(result: InventoryResult): void;
}

export type InventoryProgress = Pick<
  JobDetails,
  'job' | 'bucket' | 'state' | 'paused' | 'objects' | 'estimatedObjects' | 'waitingFor' | 'retries'
>;

export interface InventoryResult extends JobResult {
  /** The job's id. */
  job: string;
  seconds: number;
}
