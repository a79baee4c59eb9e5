import type { Configuration } from '../inventory/job/configuration.js';
import type { JobSummary, UsageQuery, UsageRecord } from '../inventory/job/summary.js';
import type { ConfigurationStatus, JobDetails, JobsQuery } from '../temporal/job-types.js';
import type { InventoryRole } from '../workflows/inventory/protocol.js';

export interface Inventory {
  /** A `job` is an id as `list` gives it. */
  jobs: {
    list(query?: JobsQuery): Promise<JobSummary[]>;
    show(job: string): Promise<JobDetails>;
    pause(job: string): Promise<void>;
    resume(job: string): Promise<void>;
    /** `null` lifts the limit. */
    throttle(job: string, rowsPerSecond: number | null): Promise<void>;
    cancel(job: string): Promise<void>;
    /** From the reporting database, the latest first. */
    usage(query?: UsageQuery): Promise<UsageRecord[]>;
  };
  configurations: {
    /** Creates or replaces one. Its jobs will wait for as long as there are `missingRoles`. */
    put(
      bucket: string,
      configuration: Configuration,
    ): Promise<ConfigurationStatus & { missingRoles: InventoryRole[] }>;
    get(bucket: string, id: string): Promise<ConfigurationStatus>;
    /** Of one bucket, or of all. */
    list(bucket?: string): Promise<ConfigurationStatus[]>;
    delete(bucket: string, id: string): Promise<void>;
    /** Runs it now, even if disabled. `started` is false if a run is in progress. */
    trigger(
      bucket: string,
      id: string,
    ): Promise<{ job: string; started: boolean; missingRoles: InventoryRole[] }>;
  };
}
