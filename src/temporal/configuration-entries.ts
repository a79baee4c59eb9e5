// The checks that a list of configurations passes before any of it is applied. Each gives its problems as lines.
import type { Client } from '@temporalio/client';
import pMap from 'p-map';
import { z } from 'zod';
import { messageOf } from '../base/errors.js';
import {
  type Configuration,
  InvalidConfigurationError,
  MOST_CONFIGURATIONS,
  parseConfiguration,
} from '../inventory/job/configuration.js';
import { loadSettings } from '../settings/settings.js';
import { describeBadCron, type Name, scheduleId, scheduleOf } from './configuration-schedule.js';
import { faultInCron } from './schedules.js';

const MOST_PROBLEMS_SHOWN = 20;

export interface ConfigurationEntry {
  bucket: string;
  configuration: Configuration;
}

/** Entries by their schedule's id. */
export type Entries = Map<string, ConfigurationEntry & Name>;

/** The status that `list` adds is passed over, so that its output can be applied too. */
const entrySchema = z.strictObject({
  bucket: z.string(),
  configuration: z.looseObject({}),
  job: z.unknown().optional(),
  nextRunAt: z.unknown().optional(),
  lastRun: z.unknown().optional(),
});

export function parseEntries(entries: unknown): Entries {
  if (!Array.isArray(entries))
    throw new InvalidConfigurationError(
      'Expected a list of { "bucket": ..., "configuration": ... }, as export gives.',
    );
  // An empty list is more likely an export from the wrong or a lost Temporal than a wish to remove everything.
  if (entries.length === 0)
    throw new InvalidConfigurationError('The list has no configurations, so nothing was changed.');
  const parsed: Entries = new Map();
  const problems = entries.flatMap((json, index) => {
    try {
      const entry = parseEntry(json);
      if (parsed.has(scheduleId(entry))) throw new Error('An earlier entry has the same bucket and Id.');
      parsed.set(scheduleId(entry), entry);
      return [];
    } catch (error) {
      return messageOf(error)
        .split('\n')
        .map((line) => `${label(index, json)}: ${line}`);
    }
  });
  refuse(problems);
  return parsed;
}

function parseEntry(json: unknown): ConfigurationEntry & Name {
  const { data, error } = entrySchema.safeParse(json);
  if (error)
    throw new Error(error.issues.map(({ path, message }) => `${[...path, message].join(': ')}.`).join('\n'));
  const { bucket } = data;
  // As it will be stored, without members that are undefined.
  const configuration: Configuration = JSON.parse(
    JSON.stringify(parseConfiguration(bucket, data.configuration)),
  );
  // This checks what only a reconciliation has.
  scheduleOf({ bucket, configuration });
  return { bucket, id: configuration.Id, configuration };
}

function label(index: number, entry?: Partial<ConfigurationEntry>): string {
  const name = [entry?.bucket, entry?.configuration?.Id].filter((part) => typeof part === 'string').join('/');
  return `Entry ${index + 1}${name && ` (${name})`}`;
}

export function unknownSources(wanted: Entries, stored: Entries): string[] {
  const inUse = new Set([...stored.values()].map(({ configuration }) => configuration.Source));
  let known: string[] | undefined;
  return [...wanted.values()].flatMap((entry, index) => {
    const { Source } = entry.configuration;
    if (!Source || inUse.has(Source)) return [];
    known ??= Object.keys(loadSettings().sources);
    if (known.includes(Source)) return [];
    return `${label(index, entry)}: Source: There is no source "${Source}" in the settings (they have: ${known.join(', ') || 'none'}). If the workers have it, give --any-source.`;
  });
}

export async function badCrons(client: Client, wanted: Entries, stored: Entries): Promise<string[]> {
  const cronsOf = (entries: Entries): Set<string> =>
    new Set([...entries.values()].flatMap(({ configuration }) => configuration.Schedule.Cron ?? []));
  const inUse = cronsOf(stored);
  const untried = [...cronsOf(wanted)].filter((cron) => !inUse.has(cron));
  const faults = new Map(
    await pMap(untried, async (cron) => [cron, await faultInCron(client, cron)] as const, {
      concurrency: 16,
    }),
  );
  return [...wanted.values()].flatMap((entry, index) => {
    const fault = faults.get(entry.configuration.Schedule.Cron ?? '');
    return fault ? `${label(index, entry)}: ${describeBadCron(fault)}` : [];
  });
}

export function overfullBuckets(names: Name[]): string[] {
  const counts = new Map<string, number>();
  for (const { bucket } of names) counts.set(bucket, (counts.get(bucket) ?? 0) + 1);
  return [...counts]
    .filter(([, count]) => count > MOST_CONFIGURATIONS)
    .map(
      ([bucket, count]) =>
        `Bucket "${bucket}" would have ${count} configurations. The most is ${MOST_CONFIGURATIONS}.`,
    );
}

export function refuse(problems: string[]): void {
  if (problems.length === 0) return;
  const more = problems.length > MOST_PROBLEMS_SHOWN ? `There are ${problems.length} problems in all. ` : '';
  throw new InvalidConfigurationError(
    [...problems.slice(0, MOST_PROBLEMS_SHOWN), `${more}Nothing was changed.`].join('\n'),
  );
}
