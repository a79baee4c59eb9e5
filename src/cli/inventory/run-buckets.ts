import { UsageError } from '../../base/errors.js';
import type { Source } from '../../inventory/job/source.js';
import type { ChosenSource } from '../../inventory/sources/choose.js';
import type { RunFlags } from './run.js';

export async function chooseBuckets(
  flags: Partial<RunFlags>,
  chosen: ChosenSource,
  source: Source,
): Promise<string[]> {
  if (chosen.bucket && (flags.allBuckets || (flags.bucket ?? chosen.bucket) !== chosen.bucket)) {
    throw new UsageError(
      `The source is the bucket "${chosen.bucket}". For others, give the source as s3:// alone.`,
    );
  }
  const named = flags.bucket ?? chosen.bucket;
  if (named !== undefined) return [named];
  const buckets = await source.listBuckets();
  // A table without a bucket column is one bucket, which takes the source's name.
  if (buckets.length === 0 && 'objects' in chosen.settings) return [chosen.name];
  if (buckets.length === 0) throw new UsageError('The source has no buckets.');
  if (flags.allBuckets || buckets.length === 1) return buckets;
  throw new UsageError(
    `Give --bucket or --all-buckets. The source's buckets include ${buckets.slice(0, 10).join(', ')}.`,
  );
}
