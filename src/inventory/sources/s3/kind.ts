import { UsageError } from '../../../base/errors.js';
import { s3OptionsOf } from '../../../storage/location.js';
import { placeOf } from '../../../storage/open.js';
import type { SourceKind } from '../../job/source-kind.js';
import { type S3SourceSettings, s3Schema } from './settings.js';

export const s3Kind: SourceKind<S3SourceSettings> = {
  url: /^s3:\/\//,
  example: 'an s3://bucket',
  schema: s3Schema,
  // A listing spends its time waiting. At 50 ms a page, this is under a tenth of what AWS allows one prefix.
  concurrency: 24,

  async choose(given, flags) {
    const [, bucket, prefix] = /^s3:\/\/([\w.-]*)(?:\/(.*))?$/s.exec(given.url) ?? [];
    if (bucket === undefined)
      throw new UsageError('An S3 source is written s3://bucket, with no credentials in it.');
    const settings = {
      ...given,
      url: `s3://${bucket}`,
      ...s3OptionsOf(flags, 'source'),
      requestsPerSecond: flags.requestsPerSecond ?? given.requestsPerSecond,
    };
    return {
      // Both ways to name a bucket, s3://bucket and s3:// with --bucket, are the same source.
      name: await placeOf({ ...settings, url: 's3://' }),
      place: await placeOf(settings),
      settings,
      bucket: bucket || undefined,
      prefix: prefix || undefined,
    };
  },

  open: async (settings) => (await import('./index.js')).s3Source(settings),
};
