import type { FormatName } from '../../report-format/formats.js';
import type { Scope } from '../../report-format/manifest.js';
import type { Hold } from '../../reports/prune/hold.js';
import type { Location } from '../../storage/storage.js';
import type { FieldChoice } from './fields.js';

export const STRATEGIES = ['auto', 'shard', 'group', 'chunk'] as const;

export type Strategy = (typeof STRATEGIES)[number];

/** What a job is asked to do. It is stored in Temporal, so it holds no secret. */
export interface Job extends Scope, FieldChoice {
  /** The configuration id. */
  id: string;
  destination: Location;
  format: FormatName;
  strategy: Strategy;
  /** With the `group` strategy, the length of a run of chunks. */
  chunksPerGroup: number;
  /** Groups read at once. */
  concurrency: number;
  /** A data file is cut soon after it reaches this size. */
  fileBytes: number;
  /** Whether to reuse the last report's files where nothing has changed. */
  incremental?: boolean;
  /** A limit for the whole job. */
  rowsPerSecond?: number;
  /** Set if the job reads one side of a reconciliation, whose `with` and `allBuckets` these are. */
  part?: { workflowId: string; side: 'objects' | 'rows'; with: Location; allBuckets?: boolean };
}

export interface JobResult {
  /** An s3:// URL or a path. */
  manifest: string;
  objects: number;
  files: number;
  reportBytes: number;
  /** The sum of the objects' sizes, if the source has them. */
  objectBytes?: number;
  /** Set if the source is a standby: the time up to which it had replayed. */
  asOf?: string;
  /** In an incremental run, the objects in files that it took from the report before. */
  reusedObjects?: number;
  /** What went wrong although the report is whole. */
  warning?: string;
  /** After a scheduled run, the loss for which earlier reports are held. */
  hold?: Hold;
  /** How many old reports a scheduled run removed. */
  prunedReports?: number;
}
