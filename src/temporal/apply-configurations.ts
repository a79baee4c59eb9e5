// All configurations as one list, which can be kept outside Temporal and put back.
import { isDeepStrictEqual } from 'node:util';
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
import {
  byName,
  deleteConfiguration,
  listConfigurationNames,
  noneIfAbsent,
  readConfiguration,
  untilListed,
} from './configurations.js';
import { faultInCron, putSchedule } from './schedules.js';

const AT_ONCE = { concurrency: 16 };
const MOST_PROBLEMS_SHOWN = 20;

export interface ConfigurationEntry {
  bucket: string;
  configuration: Configuration;
}

export interface ApplyOptions {
  /** Check the entries and tell what would happen, but change nothing. */
  dryRun?: boolean;
  /** Also remove every configuration that is not among the entries. */
  removeOthers?: boolean;
  /** Accept a `Source` that is neither in this process's settings nor in use. */
  anySource?: boolean;
}

export interface Applied extends Name {
  /** One that is `left` is not among the entries, and stays. */
  outcome: 'created' | 'changed' | 'unchanged' | 'removed' | 'left';
  /** For one that is `changed`, the members that differ. */
  members?: string[];
}

/** Entries by their schedule's id. */
type Entries = Map<string, ConfigurationEntry & Name>;

/** The status that `list` adds is passed over, so that its output can be applied too. */
const entrySchema = z.strictObject({
  bucket: z.string(),
  configuration: z.looseObject({}),
  job: z.unknown().optional(),
  nextRunAt: z.unknown().optional(),
  lastRun: z.unknown().optional(),
});

export async function exportConfigurations(client: Client): Promise<ConfigurationEntry[]> {
  return [...(await readStored(client)).values()].map(({ bucket, configuration }) => ({
    bucket,
    configuration,
  }));
}

/** Tells what became of every configuration, in order of bucket and id. If it is cut short, it can be run again. */
export async function applyConfigurations(
  client: Client,
  entries: unknown,
  { dryRun, removeOthers, anySource }: ApplyOptions = {},
): Promise<Applied[]> {
  const wanted = parseEntries(entries);
  const stored = await readStored(client, [...wanted.values()]);
  const applied = [...new Map([...stored, ...wanted])].map(
    ([key, { bucket, id, configuration }]): Applied => {
      if (!wanted.has(key)) return { bucket, id, outcome: removeOthers ? 'removed' : 'left' };
      const before = stored.get(key)?.configuration;
      if (!before) return { bucket, id, outcome: 'created' };
      const members = differingMembers(before, configuration);
      return members.length > 0
        ? { bucket, id, outcome: 'changed', members }
        : { bucket, id, outcome: 'unchanged' };
    },
  );
  const having = (...outcomes: Applied['outcome'][]): Applied[] =>
    applied.filter(({ outcome }) => outcomes.includes(outcome));

  refuse([
    ...(anySource ? [] : unknownSources(wanted, stored)),
    ...(await badCrons(client, wanted, stored)),
    ...overfullBuckets(having('created', 'changed', 'unchanged', 'left')),
  ]);
  if (!dryRun) {
    const written = having('created', 'changed').flatMap((name) => wanted.get(scheduleId(name)) ?? []);
    await pMap(
      written,
      ({ bucket, configuration }) => putSchedule(client, scheduleOf({ bucket, configuration })),
      AT_ONCE,
    );
    await pMap(
      having('removed'),
      ({ bucket, id }) => deleteConfiguration(client, bucket, id).catch(noneIfAbsent),
      AT_ONCE,
    );
    await untilListed(client, having('created'));
  }
  return applied.sort(byName);
}

/** `expected` are looked for even if Temporal's list, which lags, does not have them yet. */
async function readStored(client: Client, expected: Name[] = []): Promise<Entries> {
  const names = keyed([...(await listConfigurationNames(client)), ...expected]);
  const read = async ({ bucket, id }: Name): Promise<ConfigurationEntry & Name> => ({
    id,
    ...(await readConfiguration(client, { bucket, id })),
  });
  return keyed((await pMap(names.values(), (name) => read(name).catch(noneIfAbsent), AT_ONCE)).flat());
}

function keyed<T extends Name>(items: T[]): Map<string, T> {
  return new Map(items.map((item) => [scheduleId(item), item]));
}

function parseEntries(entries: unknown): Entries {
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

function differingMembers(before: Configuration, after: Configuration): string[] {
  const members = Object.keys({ ...before, ...after }) as (keyof Configuration)[];
  return members.filter((member) => !isDeepStrictEqual(before[member], after[member]));
}

function unknownSources(wanted: Entries, stored: Entries): string[] {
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

async function badCrons(client: Client, wanted: Entries, stored: Entries): Promise<string[]> {
  const cronsOf = (entries: Entries): Set<string> =>
    new Set([...entries.values()].flatMap(({ configuration }) => configuration.Schedule.Cron ?? []));
  const inUse = cronsOf(stored);
  const untried = [...cronsOf(wanted)].filter((cron) => !inUse.has(cron));
  const faults = new Map(
    await pMap(untried, async (cron) => [cron, await faultInCron(client, cron)] as const, AT_ONCE),
  );
  return [...wanted.values()].flatMap((entry, index) => {
    const fault = faults.get(entry.configuration.Schedule.Cron ?? '');
    return fault ? `${label(index, entry)}: ${describeBadCron(fault)}` : [];
  });
}

function overfullBuckets(names: Name[]): string[] {
  const counts = new Map<string, number>();
  for (const { bucket } of names) counts.set(bucket, (counts.get(bucket) ?? 0) + 1);
  return [...counts]
    .filter(([, count]) => count > MOST_CONFIGURATIONS)
    .map(
      ([bucket, count]) =>
        `Bucket "${bucket}" would have ${count} configurations. The most is ${MOST_CONFIGURATIONS}.`,
    );
}

function refuse(problems: string[]): void {
  if (problems.length === 0) return;
  const more = problems.length > MOST_PROBLEMS_SHOWN ? `There are ${problems.length} problems in all. ` : '';
  throw new InvalidConfigurationError(
    [...problems.slice(0, MOST_PROBLEMS_SHOWN), `${more}Nothing was changed.`].join('\n'),
  );
}
