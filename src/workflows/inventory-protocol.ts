// What clients need to know of the inventory workflow. It imports no workflow code, so they stay light.
import type { Job } from '../inventory/job.js';

export const INVENTORY_WORKFLOW = 'inventory';
export const PROGRESS_QUERY = 'progress';
export const PAUSE_SIGNAL = 'pause';
export const RESUME_SIGNAL = 'resume';
/** Takes rows a second, or null for no limit. */
export const THROTTLE_SIGNAL = 'throttle';

export interface InventoryInput {
  job: Job;
  /** The task queues for reading groups, for delivering them, and for the short steps around those. */
  queues: { copy: string; transfer: string; steps: string };
  /** How long a worker may be silent before its activity is tried again. */
  heartbeatSeconds: number;
  /** About how long to wait for a server that is down, or a chunk that no shard holds. */
  waitSeconds: number;
  /** The time that names the report, in epoch milliseconds, if not the workflow's start. */
  scheduledAt?: number;
}

export type JobState =
  'Plan' | 'Copy' | 'Transfer' | 'Manifest' | 'Done' | 'Failed' | 'FailedOnQuota' | 'Cancelled';

export interface JobProgress {
  state: JobState;
  paused: boolean;
  rowsPerSecond?: number;
  /** Epoch milliseconds. */
  startedAt: number;
  /** These count the groups that have been read, and no work in flight. */
  objects: number;
  groups: number;
  files: number;
  /** The planner's guess at the final number of objects; 0 if the source cannot tell. */
  estimatedObjects: number;
  /** What the job is waiting for, other than the retry of an activity. */
  waitingFor?: string;
}
