import type { Field, FieldName } from '../../report-format/fields.js';
import type { ReportDetails } from '../../report-format/manifest.js';
import type { Job } from './job.js';
import type { Region } from './regions.js';
import type { Unlisted } from './unlisted.js';

export interface BucketFacts {
  /** The fields that the source can give, besides Bucket and Key. */
  fields: FieldName[];
  owner?: string;
  /** The most groups that one shard may be reading at once. */
  readersPerShard?: number;
  /** By shard id, the primary's position when the job began. A replica is read only once it is past that. */
  positions?: Record<string, string>;
  /** Set if a standby was the only server given: the report lacks what was written after this time. */
  asOf?: string;
  /** How the source compared keys when the job began. Key ranges that were read in different orders would overlap. */
  keyOrder?: string;
}

/** What one activity reads: regions that one server is believed to hold. It is stored in staging as JSON. */
export interface Group {
  /** The shard's id; 0 in a source without shards. */
  shard: number;
  regions: Region[];
  /** Estimated, for planning and progress; 0 if unknown. */
  rows: number;
  /** The regions must be read from first to last, in the source's own order. */
  serial?: boolean;
}

/** Regions that no group has covered yet, and why. */
export interface Remainder {
  regions: Region[];
  /**
   * `unread`: not tried yet, or left for the next turn. `moved`: the shard did not hold them.
   * `overran`: too much for one transaction. `disordered`: the source does not sort keys as was assumed,
   * so every earlier read is void and the regions are the whole bucket.
   */
  reason: 'unread' | 'moved' | 'overran' | 'disordered';
}

/** The rows that one group has in one cell, which is the keys between two neighbouring boundaries. */
export interface CellPart {
  /** How many boundaries lie at or before its keys. */
  cell: number;
  rows: number;
  /** The same for the same rows, in any order. */
  fingerprint: string;
}

/** How an incremental run asks for only what has changed. */
export interface CellChoice {
  boundaries: string[];
  /** Is told the group's parts in the reading snapshot, and returns the cells whose rows it wants. */
  choose(parts: CellPart[]): Promise<number[]>;
}

/** The cells of an earlier run, with the rows of each one's largest part. */
export interface EarlierCells {
  boundaries: string[];
  rows: number[];
}

export interface ReadRequest {
  job: Job;
  group: Group;
  /** The columns of each row, in order. The first is Key. */
  fields: Field[];
  /** What `inspect` found when the job began. */
  facts: BucketFacts;
  /** With this, only the chosen cells are read, and each row ends with its cell as a 32-bit field. */
  cells?: CellChoice;
  /** The rate that `write` will hold the rows to. A source may use it to spread its work evenly. */
  rowsPerSecond?: number;
  /** Takes rows in the format of rows.ts, cut anywhere. Await it: that is the back-pressure. */
  write(bytes: Buffer): Promise<void>;
  signal: AbortSignal;
}

/** Together, the two hold the group's regions exactly once. */
export interface ReadResult {
  /** The rows written are exactly the objects of these regions. If there are none, the rows are dropped. */
  covered: Region[];
  remainder: Remainder;
}

/**
 * Where objects are read from. A method throws PermanentError where a retry cannot help, and keeps no
 * connection open once it has returned.
 */
export interface Source {
  /** Whether its rows are a database's record of the bucket, or the bucket's own listing. */
  kind: NonNullable<ReportDetails['sourceKind']>;
  listBuckets(): Promise<string[]>;
  /** Fails quickly if the job could not read the bucket. */
  inspect(job: Job): Promise<BucketFacts>;
  /** Cuts what remains into groups that hold it exactly once. */
  plan(job: Job, remainders: Remainder[]): Promise<Group[]>;
  read(request: ReadRequest): Promise<ReadResult>;
  /** For incremental runs: cells as like the earlier ones as may be, and regions of whole cells to plan. */
  cutIntoCells?(job: Job, earlier?: EarlierCells): Promise<{ boundaries: string[]; regions: Region[] }>;
  /** Rejects only if `signal` aborts: what cannot be learnt is said in the answer. */
  findUnlisted?(job: Job, signal: AbortSignal): Promise<Unlisted>;
  /** What would make a job slower than it need be, each with its fix. */
  advise?(job: Job): Promise<string[]>;
}

/** The source itself answers, but none of the bucket's shards does. That is worth waiting for. */
export class ShardsDownError extends Error {}
