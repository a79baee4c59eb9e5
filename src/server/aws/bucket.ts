import { chooseSource } from '../../inventory/sources/choose.js';
import { openSource } from '../../inventory/sources/open.js';
import type { Settings } from '../../settings.js';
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

/** Only a server that has been given the default source can tell that a bucket is missing. */
export async function checkBucketExists(settings: Settings, bucket: string): Promise<void> {
  const names: string[] = await listBuckets(settings).catch(() => []);
  if (names.length > 0 && !names.includes(bucket))
    throw new S3Error('NoSuchBucket', `There is no bucket "${bucket}".`);
}

async function listBuckets(settings: Settings): Promise<string[]> {
  const source = (await chooseSource({}, settings)).settings;
  // To list the buckets of a plain table would be to read all of it.
  return 'objects' in source ? [] : (await openSource(source)).listBuckets();
}
