import type { Source } from '../job/source.js';
import { kindOf, type SourceSettings } from './settings.js';

export type SourceCatalog = Record<string, SourceSettings>;

export function defaultConcurrency(settings: SourceSettings): number | undefined {
  return kindOf(settings.url).concurrency;
}

export function openSource(settings: SourceSettings): Promise<Source> {
  return kindOf(settings.url).open(settings);
}
