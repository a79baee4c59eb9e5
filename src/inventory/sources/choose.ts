import { PermanentError, UsageError } from '../../base/errors.js';
import type { Choice, SourceFlags } from '../job/source-kind.js';
import type { SourceCatalog } from './kinds.js';
import { kindOf, SOURCE_KINDS, type SourceSettings } from './kinds.js';

export type { SourceFlags };
export type ChosenSource = Choice<SourceSettings>;

const EXPECTED = `${SOURCE_KINDS.map(({ example }) => example).join(', ')}, or a name from stocktake.yaml`;

/** Turns `--source` and the flags that go with it into a source's settings. */
export async function chooseSource(
  flags: SourceFlags,
  { source, sources }: { source?: string; sources: SourceCatalog },
): Promise<ChosenSource> {
  const text = flags.source ?? source;
  if (!text) throw new UsageError(`Give --source: ${EXPECTED}.`);
  if (SOURCE_KINDS.some(({ url }) => url.test(text))) return kindOf(text).choose({ url: text }, flags, false);
  // Not repeated in the message: a mistyped URL may hold a password.
  if (!/^[\w.-]+$/.test(text))
    throw new UsageError(`${flags.source ? '--source' : 'STOCKTAKE_SOURCE'} must be ${EXPECTED}.`);
  const named = findSource(sources, text);
  return { ...(await kindOf(named.url).choose(named, flags, true)), name: text };
}

function findSource(sources: SourceCatalog, name: string): SourceSettings {
  if (Object.hasOwn(sources, name)) return sources[name] as SourceSettings;
  const names = Object.keys(sources).join(', ') || 'none';
  throw new PermanentError(
    `There is no source "${name}" in the settings (they have: ${names}). Add it to stocktake.yaml under \`sources\`.`,
  );
}
