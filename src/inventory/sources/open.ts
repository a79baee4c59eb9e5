import { PermanentError } from '../../base/errors.js';
import type { Source } from '../job/source.js';
import type { S3SourceSettings } from './s3/settings.js';
import type { SourceSettings } from './settings.js';

export type SourceCatalog = Record<string, SourceSettings>;

export function findSource(sources: SourceCatalog, name: string): SourceSettings {
  if (Object.hasOwn(sources, name)) return sources[name] as SourceSettings;
  const names = Object.keys(sources).join(', ') || 'none';
  throw new PermanentError(
    `There is no source "${name}" in the settings (they have: ${names}). Add it to stocktake.yaml under \`sources\`.`,
  );
}

export function isS3Source(settings: SourceSettings): settings is S3SourceSettings {
  return settings.url.startsWith('s3://');
}

/** A listing spends its time waiting, so it wants more readers than a job has by default. */
export function defaultConcurrency(settings: SourceSettings): number | undefined {
  return isS3Source(settings) ? 24 : undefined;
}

/** Loads only the driver that the source needs. */
export async function openSource(settings: SourceSettings): Promise<Source> {
  if (isS3Source(settings)) return (await import('./s3/index.js')).s3Source(settings);
  return (await import('./postgres/index.js')).postgresSource(settings);
}
