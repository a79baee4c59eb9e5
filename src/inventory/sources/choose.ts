import { UsageError } from '../../base/errors.js';
import { isS3, s3OptionsOf } from '../../storage/location.js';
import type { Prefixed } from '../../storage/s3-options.js';
import type { Location } from '../../storage/storage.js';
import { findSource, isS3Source, type SourceCatalog } from './open.js';
import type { SourceSettings } from './settings.js';

export interface SourceFlags extends Prefixed<'source'> {
  source?: string;
  requestsPerSecond?: number;
  concurrency?: number;
}

export interface ChosenSource {
  /** How jobs and reports name it. It holds no credentials. */
  name: string;
  /** Where it is, for the user to check. */
  place: string;
  settings: SourceSettings;
  /** The bucket and prefix in an s3:// URL. */
  bucket?: string;
  prefix?: string;
}

/** Turns `--source` and the flags that go with it into a source's settings. */
export async function chooseSource(
  flags: SourceFlags,
  settings: { source?: string; sources: SourceCatalog },
): Promise<ChosenSource> {
  const text = flags.source ?? settings.source;
  if (!text)
    throw new UsageError('Give --source: a postgres:// URL, an s3://bucket, or a name from stocktake.yaml.');
  const isUrl = /^(postgres|postgresql|s3):\/\//.test(text);
  if (!isUrl && !/^[\w.-]+$/.test(text)) {
    // Not repeated in the message: a mistyped URL may hold a password.
    throw new UsageError(
      `${flags.source ? '--source' : 'STOCKTAKE_SOURCE'} must be a postgres:// URL, an s3://bucket, or a name from stocktake.yaml.`,
    );
  }
  const base: SourceSettings = isUrl ? { url: text } : findSource(settings.sources, text);

  if (isS3Source(base)) {
    const [, bucket, prefix] = /^s3:\/\/([\w.-]*)(?:\/(.*))?$/s.exec(base.url) ?? [];
    if (bucket === undefined)
      throw new UsageError('An S3 source is written s3://bucket, with no credentials in it.');
    const s3 = {
      ...base,
      url: `s3://${bucket}`,
      ...s3OptionsOf(flags, 'source'),
      requestsPerSecond: flags.requestsPerSecond ?? base.requestsPerSecond,
    };
    const place = await placeOf(s3);
    return {
      // Both ways to name a bucket, s3://bucket and s3:// with --bucket, are the same source.
      name: isUrl ? await placeOf({ ...s3, url: 's3://' }) : text,
      place,
      settings: s3,
      bucket: bucket || undefined,
      prefix: prefix || undefined,
    };
  }
  if (flags.sourceEndpoint ?? flags.sourceProfile ?? flags.requestsPerSecond) {
    throw new UsageError(
      '--source-endpoint, --source-profile and --requests-per-second are for S3 sources only.',
    );
  }
  const place = (await import('./postgres/server.js')).publicUrl(base.url);
  if (!isUrl) return { name: text, place, settings: base };
  // With no settings to limit the readers, one who asks for more should get them.
  return { name: place, place, settings: { ...base, readersPerShard: flags.concurrency } };
}

/** A directory, or an S3 location with the endpoint that it will really be sought at. */
export async function placeOf(location: Location): Promise<string> {
  if (!isS3(location)) return location.url;
  const client = await (await import('../../storage/s3-client.js')).createS3Client(location);
  const endpoint = await client.config.endpoint?.();
  const host =
    endpoint && `${endpoint.protocol}//${endpoint.hostname}${endpoint.port ? `:${endpoint.port}` : ''}`;
  return `${location.url} at ${host ?? 'AWS'}`;
}
