import type { S3Options } from './s3-options.js';

/** Where files are kept. It may be stored in Temporal, so it names credentials and never holds them. */
export interface Location extends S3Options {
  /** `s3://bucket/prefix`, or a directory's absolute path. */
  url: string;
  /** For S3, the account that must own the bucket. */
  expectedOwner?: string;
  /** For S3, how the store should encrypt what is written. */
  encryption?: { type: 'SSE-S3' } | { type: 'SSE-KMS'; keyId: string };
}

export interface StoredFile {
  size: number;
  /** Lower-case hex. */
  md5: string;
}

/**
 * Files under one location, by keys relative to it. A full store throws QuotaError; a missing bucket, bad
 * credentials or a refused permission throw PermanentError.
 */
export interface Storage {
  /** The location as a whole bucket sees it: `s3://bucket`, or a directory's `file://` URL. */
  readonly bucketUrl: string;
  /** What goes before a key to make it relative to `bucketUrl`: empty, or ending in a slash. */
  readonly prefix: string;
  /** The s3:// URL or the path of a key. */
  locate(key: string): string;
  /** Writes durably and all at once: a reader sees the whole file or none. */
  put(key: string, body: Buffer | AsyncIterable<Buffer>, signal?: AbortSignal): Promise<StoredFile>;
  /**
   * Puts another storage's file here, without reading it where the two share a store or a disk.
   * Returns false, having written nothing, if there is no such file.
   */
  copy(from: Storage, fromKey: string, key: string, file: StoredFile, signal?: AbortSignal): Promise<boolean>;
  /** Undefined if there is no such file. */
  get(key: string): Promise<Buffer | undefined>;
  /** The same as a stream, for files of any size. */
  open(key: string): Promise<AsyncIterable<Buffer> | undefined>;
  /** Undefined if there is no such file. */
  size(key: string): Promise<number | undefined>;
  /** All keys that begin with `prefix`, which may end within a name. What a killed write left is listed too. */
  list(prefix: string): Promise<string[]>;
  /** The names of the folders directly in `folder`, which is empty or ends in a slash. */
  listFolders(folder: string): Promise<string[]>;
  /**
   * Keys that do not exist are no error. A folder goes with its last file, and in a versioned bucket a file
   * goes with all its versions. `retained` are the keys that are gone, but whose versions the store would
   * not remove: those still take up space.
   */
  remove(keys: string[]): Promise<{ retained: string[] }>;
}
