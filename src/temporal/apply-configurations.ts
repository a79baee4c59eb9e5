// All configurations as one list, which can be kept outside Temporal and put back.
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import pMap from 'p-map';
import type { Configuration } from '../inventory/job/configuration.js';
import {
  badCrons,
  type ConfigurationEntry,
  type Entries,
  overfullBuckets,
  parseEntries,
  refuse,
  unknownSources,
} from './configuration-entries.js';
import { type Name, scheduleId, scheduleOf } from './configuration-schedule.js';
import {
  byName,
  deleteConfiguration,
  listConfigurationNames,
  noneIfAbsent,
  readConfiguration,
  untilListed,
} from './configurations.js';
import { putSchedule } from './schedules.js';

const AT_ONCE = { concurrency: 16 };

export interface ApplyOptions {
  /** Check the entries and tell what would happen, but change nothing. */
  dryRun?: boolean;
  /** Also remove every configuration that is not among the entries. */
  removeOthers?: boolean;
  /** Accept a `Source` that is neither in this process's settings nor already used by one of the entries. */
  anySource?: boolean;
}

export interface Applied extends Name {
  /** One that is `left` is not among the entries, and stays. */
  outcome: 'created' | 'changed' | 'unchanged' | 'removed' | 'left';
  /** For one that is `changed`, the members that differ. */
  members?: string[];
}

export async function exportConfigurations(client: Client): Promise<ConfigurationEntry[]> {
  const stored = await readStored(client, await listConfigurationNames(client));
  return [...stored.values()].map(({ bucket, configuration }) => ({ bucket, configuration }));
}

/** Tells what became of every configuration, in order of bucket and id. If it is cut short, it can be run again. */
export async function applyConfigurations(
  client: Client,
  entries: unknown,
  { dryRun, removeOthers, anySource }: ApplyOptions = {},
): Promise<Applied[]> {
  const wanted = parseEntries(entries);
  // Each is asked for by name. Temporal's list lags, and would call one unchanged that has just been deleted.
  const stored = await readStored(client, wanted.values());
  const others = (await listConfigurationNames(client)).filter((name) => !wanted.has(scheduleId(name)));
  const applied: Applied[] = [
    ...[...wanted].map(([key, entry]) => compare(entry, stored.get(key)?.configuration)),
    ...others.map(({ bucket, id }) => ({ bucket, id, outcome: removeOthers ? 'removed' : 'left' }) as const),
  ];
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

async function readStored(client: Client, names: Iterable<Name>): Promise<Entries> {
  const found = await pMap(names, (name) => readConfiguration(client, name).catch(noneIfAbsent), AT_ONCE);
  const entries = found.flat().map((entry) => ({ ...entry, id: entry.configuration.Id }));
  return new Map(entries.map((entry) => [scheduleId(entry), entry]));
}

function compare({ bucket, id, configuration }: ConfigurationEntry & Name, before?: Configuration): Applied {
  if (!before) return { bucket, id, outcome: 'created' };
  const all = Object.keys({ ...before, ...configuration }) as (keyof Configuration)[];
  const members = all.filter((member) => !isDeepStrictEqual(before[member], configuration[member]));
  return members.length > 0
    ? { bucket, id, outcome: 'changed', members }
    : { bucket, id, outcome: 'unchanged' };
}
