import { z } from 'zod';
import type { Source } from '../job/source.js';
import type { SourceKind } from '../job/source-kind.js';
import { postgresKind } from './postgres/kind.js';
import { s3Kind } from './s3/kind.js';

/** A new kind of source is a folder beside these, and an entry here. */
export const SOURCE_KINDS = [postgresKind, s3Kind];

export type SourceSettings = z.output<(typeof SOURCE_KINDS)[number]['schema']>;

/** The first kind if the URL is of none, so that its schema says what is expected. */
export function kindOf(url: string): SourceKind<SourceSettings> {
  return SOURCE_KINDS.find((kind) => kind.url.test(url)) ?? postgresKind;
}

export const sourceSettingsSchema = z.union(
  SOURCE_KINDS.map(({ schema }) => schema),
  {
    // Say what is wrong with the kind of source that the URL shows was meant.
    error({ input, errors }) {
      const meant = kindOf(String((input as { url?: unknown } | null)?.url));
      return errors[SOURCE_KINDS.findIndex(({ url }) => url === meant.url)]
        ?.map(({ path, message }) => [...path, message].join(': '))
        .join('; ');
    },
  },
);

export type SourceCatalog = Record<string, SourceSettings>;

export function defaultConcurrency(settings: SourceSettings): number | undefined {
  return kindOf(settings.url).concurrency;
}

export function openSource(settings: SourceSettings): Promise<Source> {
  return kindOf(settings.url).open(settings);
}
