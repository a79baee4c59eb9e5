import { UsageError } from '../../base/errors.js';
import type { Settings } from '../../settings/settings.js';
import { S3Error } from './s3-error.js';

export type AccessKey = Settings['accessKeys'][string];

/** The keys in the settings, by id. */
export function accessKeysOf({ accessKeys, accessKeyId, secretAccessKey }: Settings): Map<string, AccessKey> {
  const keys = new Map(Object.entries(accessKeys));
  if (accessKeyId && secretAccessKey)
    keys.set(accessKeyId, { secret: secretAccessKey, buckets: ['*'], destinations: ['*'] });
  else if (accessKeyId || secretAccessKey)
    throw new UsageError('Set both STOCKTAKE_ACCESS_KEY_ID and STOCKTAKE_SECRET_ACCESS_KEY, or neither.');
  return keys;
}

export function checkMayInventory({ buckets }: AccessKey, bucket: string): void {
  if (!buckets.some((name) => (name.endsWith('*') ? bucket.startsWith(name.slice(0, -1)) : bucket === name)))
    throw new S3Error('AccessDenied', `This key may not inventory the bucket "${bucket}".`);
}

/** A destination includes the folders below it, so s3://reports/a allows reports/a/b and not reports/ab. */
export function checkMayWrite({ destinations }: AccessKey, url: string): void {
  if (!destinations.some((allowed) => allowed === '*' || `${url}/`.startsWith(allowed.replace(/\/*$/, '/'))))
    throw new S3Error('AccessDenied', `This key may not write to ${url}.`);
}
