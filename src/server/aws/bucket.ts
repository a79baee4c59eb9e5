import { chooseSource } from '../../inventory/sources/choose.js';
import { openSource } from '../../inventory/sources/kinds.js';
import type { Settings } from '../../settings/settings.js';
import { type AccessKey, checkMayInventory } from './keys.js';
import { S3Error } from './s3-error.js';

/** The bucket in the path, or else in the host name. */
export function bucketOf(path: string, hostname: string, domain: string): string {
  const isInHost = hostname.endsWith(`.${domain}`);
  if (path === '/' && isInHost) return hostname.slice(0, -domain.length - 1);
  const [, bucket] = /^\/(\w[\w.-]{0,254})\/?$/.exec(path) ?? [];
  if (bucket) return bucket;
  throw new S3Error(
    'InvalidBucketName',
    'Name the bucket in the path, as in /photos?inventory, or in the host name below STOCKTAKE_S3_DOMAIN.',
  );
}

/** For a bucket with no configuration yet. Only a server that has been given the default source can tell. */
export async function checkBucketInSource(settings: Settings, key: AccessKey, bucket: string): Promise<void> {
  if (!settings.source) return;
  const { name, settings: source } = await chooseSource({}, settings);
  // To list the buckets of a plain table would be to read all of it.
  if ('objects' in source) {
    const { isOneBucket } = await import('../../inventory/sources/postgres/index.js');
    // Such a table would answer to any name that a key is allowed.
    if (await isOneBucket(source)) checkMayInventory(key, name);
    return;
  }
  // A source that is down, or will not list its buckets, is for the job to report.
  const names: string[] = await (await openSource(source)).listBuckets().catch(() => []);
  if (names.length > 0 && !names.includes(bucket))
    throw new S3Error('NoSuchBucket', `There is no bucket "${bucket}".`);
}
