import type { Job } from '../../inventory/job/job.js';
import type { RunName } from '../../inventory/job/run.js';
import type { ListName, ReconcileTotals } from '../../inventory/job/summary.js';
import type { ReconcileJob } from './job.js';

/** An app gets this long to finish the two halves of a write, even with no grace period. */
export const SETTLE_MS = 2000;

/** A job waits out a grace period up to this long, which proves the age of a row that has no time. */
export const LONGEST_WAITED_GRACE_SECONDS = 60;

/** How rows spell their objects' keys, and which further objects belong to a row. */
export type Naming = 'supabase' | 'table' | 'bucket';

/** `objects` is the bucket of `--with`. `rows` is the source, even if that is a bucket too. */
export type Sides<T> = Record<'objects' | 'rows', T>;

/** A job together with what its Plan step settled. Every later step is given it. */
export interface ReconcileRun extends RunName {
  job: ReconcileJob;
  /** In epoch milliseconds. */
  startedAt: number;
  naming: Naming;
  /** What changed after this time, by the side's own clock, is too new to judge. In epoch milliseconds. */
  cutoffs: Sides<number>;
  /** What goes before a key on each side. Between the steps, keys are given without it. */
  folders: Sides<string>;
  inventories: Sides<Job>;
}

/** A finished run, as `summary.json` keeps it beside the lists. */
export interface Reconciled extends ReconcileTotals {
  /** The job's id. */
  job: string;
  /** The name of the run's folder, and its s3:// URL or path. */
  run: string;
  folder: string;
  /** How many the listing of the bucket had. */
  objects: number;
  source: string;
  with: string;
  graceSeconds: number;
  /** ISO 8601, in UTC. */
  startedAt: string;
  endedAt: string;
  /** The first few keys of each list. */
  examples: Record<ListName, string[]>;
  /** The orphans' keys for rclone and for S3 Batch Operations. rclone's list lacks the `skipped` that it would misread. */
  keyLists: { rclone: string; batch: string; skipped: number };
  /** Why the lists may not mean what they seem to. */
  warning?: string;
}
