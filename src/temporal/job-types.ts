// Apart from the code, so that the library's types need none of Temporal's.
import type { Configuration } from '../inventory/job/configuration.js';
import type { JobState, JobSummary } from '../inventory/job/summary.js';

export interface JobsQuery {
  /** By default, both. */
  kind?: 'inventory' | 'reconcile';
  /** An s3:// URL or a directory's absolute path. */
  destination?: string;
  bucket?: string;
  /** The configuration id. */
  id?: string;
  state?: JobState | 'Running' | 'Paused' | 'Stopped';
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
