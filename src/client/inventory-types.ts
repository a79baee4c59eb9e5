import type { Configuration } from '../inventory/configuration.js';
import type { JobState, JobSummary, UsageQuery, UsageRecord } from '../inventory/job-summary.js';
import type { InventoryRole } from '../workflows/inventory-protocol.js';

export interface JobsQuery {
  bucket?: string;
  /** The configuration id. */
  id?: string;
  state?: JobState | 'Running' | 'Paused';
  endedSince?: Date;
  /** By default, 100. */
  limit?: number;
}

/** A step that has failed and is being tried again. */
export interface Retry {
  step: string;
  attempt: number;
  reason: string;
}

export interface JobDetails extends JobSummary {
  /** True until the job has also cleared up and reported its outcome. */
  running: boolean;
  estimatedObjects?: number;
  objectsPerSecond?: number;
  secondsLeft?: number;
  /** The limit in force. */
  rowsPerSecond?: number;
  waitingFor?: string;
  retries: Retry[];
}

export interface ConfigurationStatus {
  bucket: string;
  configuration: Configuration;
  /** The id of its job. */
  job: string;
  /** Absent while it is disabled. */
  nextRunAt?: string;
  /** Absent if it has not run within Temporal's retention. */
  lastRun?: JobSummary;
}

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
