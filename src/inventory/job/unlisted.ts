/** What takes room in a bucket, although a job does not list it. */
export interface Unlisted {
  /** Their bytes are in none of the objects' totals. */
  uploads: UnfinishedUploads;
  /** Set if the job lists only current versions, in a bucket that is known to keep old ones. */
  hasUncountedVersions?: boolean;
}

export interface UploadTotals {
  count: number;
  /** Null if the store would not list their parts. */
  bytes: number | null;
}

/** A bucket's unfinished multipart uploads. */
export interface UnfinishedUploads extends Pick<UploadTotals, 'bytes'> {
  /** Null if the store cannot say, or the credentials may not ask. */
  count: number | null;
  /** False if there may be more than were counted. */
  complete: boolean;
  /** When the oldest began. */
  oldest?: Date;
  /** By the time since each began. The name is null for those that the store does not date. */
  byAge: (UploadTotals & { name: string | null })[];
  /** Why something is unknown or incomplete. */
  note?: string;
}
