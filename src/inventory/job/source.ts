import type { Field, FieldName } from '../../report-format/fields.js';
import type { ReportDetails } from '../../report-format/manifest.js';
import type { Job } from './job.js';
import type { Landmark } from './landmarks.js';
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

/** What a listing knows before a turn. It affects only speed. */
export interface ListingHints {
  /** From the last report, in order. */
  landmarks: Landmark[];
  /** How many requests more than serial paging the job may still make. Absent before its first turn. */
  spareRequests?: number;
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
  hints?: ListingHints;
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
  hints?: ListingHints;
  /** No group may join parts of two of the regions. */
  apart?: boolean;
}

/**
 * The rows of a group whose modification times are in a half-open range of epoch seconds. `rows` and `hash` are their
 * fingerprint, which is the same for the same rows in any order.
 */
export interface TimeSpan {
  from: number;
  to: number;
  rows: number;
  /** The sum of the rows' hashes, in decimal. */
  hash: string;
}

/** Its ends stand for all earlier and all later times. A row without a time counts as the earliest. */
export const ALL_TIME = { from: -(2 ** 35), to: 2 ** 35 };

/** A span that has files of its own, which may be those of the earlier report. */
export interface Cell extends TimeSpan {
  reused: boolean;
}

/** How an incremental run asks for only what has changed. */
export interface CellChoice {
  /** Ascending times that cut the group into spans. */
  boundaries: number[];
  /** Is told the spans that have rows in the reading snapshot, and joins them into cells. Both are in order of time. */
  choose(spans: TimeSpan[]): Promise<Cell[]>;
}

export interface ReadRequest {
  job: Job;
  group: Group;
  /** The columns of each row, in order. The first is Key. */
  fields: Field[];
  /** What `inspect` found when the job began. */
  facts: BucketFacts;
  /** With this, the rows of reused cells may be left out. */
  cells?: CellChoice;
  /** The rate that `write` will hold the rows to. A source may use it to spread its work evenly. */
  rowsPerSecond?: number;
  /** How many bytes `write` likes to be given at once. Any number will do. */
  batchBytes?: number;
  /** Takes rows in the format of rows.ts, cut anywhere. Await it: that is the back-pressure. */
  write(bytes: Buffer): Promise<void>;
  signal: AbortSignal;
}

/** Together, the two hold the group's regions exactly once. */
export interface ReadResult {
  /** The rows written are exactly the objects of these regions. If there are none, the rows are dropped. */
  covered: Region[];
  remainder: Remainder;
  /** From a listing, where the keys that it covered lie. */
  landmarks?: Landmark[];
}

/**
 * Where objects are read from. A method throws PermanentError where a retry cannot help, and keeps no
 * connection open once it has returned.
 */
export interface Source {
  /** Whether its rows are a database's record of the bucket, or the bucket's own listing. */
  kind: NonNullable<ReportDetails['sourceKind']>;
  listBuckets(): Promise<string[]>;
  /** Fails if the job could not read the bucket. With `quick`, it asks only one shard, so no job may rely on the facts. */
  inspect(job: Job, options?: { quick?: boolean }): Promise<BucketFacts>;
  /** Cuts what remains into groups that hold it exactly once. */
  plan(job: Job, remainders: Remainder[]): Promise<Group[]>;
  read(request: ReadRequest): Promise<ReadResult>;
  /**
   * For incremental runs: groups of the regions that an earlier run read, so that its files fit them. Undefined if
   * those no longer suit the bucket, which had `objects` then.
   */
  planAgain?(job: Job, regions: Region[], objects: number): Promise<Group[] | undefined>;
  /** Rejects only if `signal` aborts: what cannot be learnt is said in the answer. */
  findUnlisted?(job: Job, signal: AbortSignal): Promise<Unlisted>;
  /** What would make a job slower than it need be, each with its fix. */
  advise?(job: Job): Promise<string[]>;
}

/** The source itself answers, but none of the bucket's shards does. That is worth waiting for. */
export class ShardsDownError extends Error {}
