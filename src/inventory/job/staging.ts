import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import type { Storage, StoredFile } from '../../storage/storage.js';
import type { RunName } from './run.js';
import type { ReadResult, TimeSpan } from './source.js';

export interface DataFile extends StoredFile {
  /** Its place in the configuration's folder. */
  key: string;
  /** Where it is until it is delivered. An incremental run takes some from the report before. */
  origin: { place: 'staging' | 'destination'; key: string };
  rows: number;
  /** The sum of its objects' sizes. */
  objectBytes: number;
  /** Several times quicker to check than the MD5, before the file is reused. Receipts of 0.1.0 lack it. */
  crc32?: number;
  /** In an incremental run, the cell that it holds some or all of. */
  cell?: TimeSpan;
}

/** What one attempt at a group produced. It counts only if the workflow's history names it. */
export interface Receipt extends ReadResult {
  /** The group's position in its round. */
  index: number;
  /** When its reading had ended, in epoch milliseconds. Receipts of 0.1.0 lack it. */
  readUntil?: number;
  files: DataFile[];
}

export function runFolder({ jobKey, runId }: RunName): string {
  return `${jobKey}/${runId}/`;
}

/** A name that no other attempt has: one that timed out may still be running beside its retry. */
export function attemptKey(run: RunName, kind: string): string {
  return `${runFolder(run)}${kind}-${randomUUID()}`;
}

export async function putJson(storage: Storage, key: string, value: unknown): Promise<void> {
  await storage.put(key, Buffer.from(JSON.stringify(value)));
}

/** Undefined if the file is missing or is not JSON. */
export async function getJson<T>(storage: Storage, key: string): Promise<T | undefined> {
  const bytes = await storage.get(key);
  try {
    return bytes && JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

export async function getStaged<T>(staging: Storage, key: string): Promise<T> {
  const value = await getJson<T>(staging, key);
  if (value === undefined) throw missingFromStaging(staging, key);
  return value;
}

export function getReceipts(staging: Storage, keys: string[]): Promise<Receipt[]> {
  return pMap(keys, (key) => getStaged<Receipt>(staging, key), { concurrency: 16 });
}

export function missingFromStaging(staging: Storage, key: string): PermanentError {
  return new PermanentError(
    `${staging.locate(key)} is missing from staging. Every worker of a job needs the same STOCKTAKE_STAGING, ` +
      'and nothing else may remove files from it. Run the job again.',
  );
}
