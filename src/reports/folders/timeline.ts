// A configuration's reports over time: those that are there, and those of which only the index is left.
import pLimit from 'p-limit';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import { isDatedAhead } from '../../report-format/dates.js';
import { MANIFEST_FILE } from '../../report-format/manifest.js';
import type { Location } from '../../storage/storage.js';
import { type DatedFolder, LOOKUPS_AT_ONCE, listDatedFolders, listNewestReports } from '../catalog.js';
import { DamagedReportError } from '../damage.js';
import { fetchIndex, type Index, makeIndex, openIndex, saveIndex } from '../folder-index/folder-index.js';
import { readChecksum } from '../manifest.js';
import { type Configuration, findConfiguration, onlyConfiguration, openReportIn } from '../report.js';
import { type Grouping, isFolder } from '../sql/grouping.js';
import { findIndexes, type IndexIdentity, listIndexedFolders, unlessRefused } from '../sql/index-store.js';
import type { Workspace } from '../sql/workspace.js';
import { newestFirst } from '../times.js';

export interface ReportEntry {
  time: Date;
  /** The s3:// URL or the path of the manifest. Null if the report is pruned, and only its index is left. */
  manifest: string | null;
  /** The prefix that the inventory was limited to, if it says so. */
  prefix: string;
  /** Null if it is not known without reading the report. */
  objects: number | null;
  bytes: number | null;
}

export interface TimelineEntry extends ReportEntry {
  /** What an index must record to be this report's. */
  identity: IndexIdentity;
}

export interface Timeline extends Configuration {
  /** Newest first, and those dated in the future last. */
  entries: TimelineEntry[];
}

/** A report's index, or why there can be none. */
export type Indexed = { entry: TimelineEntry } & (
  | { index: Index; problem?: undefined }
  | { index?: undefined; problem: string }
);

/** Keeps entries between calls. */
interface EntryCache {
  get(key: string): TimelineEntry | undefined;
  set(key: string, entry: TimelineEntry): void;
}

/** It reads no data file and no table of an index. */
export async function readTimeline(location: Location, cache?: EntryCache): Promise<Timeline> {
  const configuration = await findConfiguration(location);
  const [present, indexed] = await Promise.all([
    listDatedFolders(configuration.storage),
    listIndexedFolders(configuration),
  ]);
  const folders = new Map([...present, ...indexed].map((dated) => [dated.folder, dated]));
  const [hasFolder, hasIndex] = [present, indexed].map((list) => new Set(list.map(({ folder }) => folder)));
  let subject: Promise<Partial<IndexIdentity>> | undefined;

  async function describe(dated: DatedFolder): Promise<TimelineEntry | undefined> {
    const { folder } = dated;
    const checksum = hasFolder?.has(folder) ? await readChecksum(configuration.storage, folder) : undefined;
    if (checksum !== undefined) return describeEntry(configuration, dated, { folder, checksum });
    if (!hasIndex?.has(folder)) return undefined;
    subject ??= subjectOf(configuration);
    return describeEntry(configuration, dated, { ...(await subject), folder });
  }
  async function remembered(dated: DatedFolder): Promise<TimelineEntry | undefined> {
    const key = JSON.stringify([configuration.location, dated.folder, hasFolder?.has(dated.folder)]);
    const entry = cache?.get(key) ?? (await describe(dated));
    if (typeof entry?.objects === 'number') cache?.set(key, entry);
    return entry;
  }
  const entries = await pMap(folders.values(), remembered, { concurrency: LOOKUPS_AT_ONCE });
  return { ...configuration, entries: newestFirst(entries.filter((entry) => entry !== undefined)) };
}

/** The same, but a bucket's folder stands for its only configuration, and there must be a report. */
export async function openTimeline(location: Location): Promise<Timeline> {
  const timeline = await readTimeline(location);
  if (timeline.entries.length > 0) return timeline;
  return readTimeline({ ...location, url: await onlyConfiguration(timeline.storage) });
}

/** Oldest first, without those dated in the future. */
export function inOrder({ entries }: Timeline): TimelineEntry[] {
  return entries.filter((entry) => !isDatedAhead(entry)).reverse();
}

/** The report that was taken at `time`, or else the newest. */
export function entryAt({ entries, location }: Timeline, time?: Date): TimelineEntry {
  const entry = entries.find((entry) => !time || entry.time.getTime() === time.getTime());
  if (entry) return entry;
  throw new NoSuchReportError(
    `There is no finished report ${time ? `of ${time.toISOString()} ` : ''}in ${location.url}.`,
  );
}

export class NoSuchReportError extends PermanentError {}

/** Fetches the `totals` of each entry's index, and makes the indexes that are missing, one at a time. */
export function openIndexes(
  workspace: Workspace,
  timeline: Timeline,
  entries: TimelineEntry[],
): Promise<Indexed[]> {
  const inTurn = pLimit(1);
  async function open(entry: TimelineEntry): Promise<Indexed> {
    workspace.signal?.throwIfAborted();
    const index = await fetchIndex(workspace, timeline, entry.identity, ['totals']);
    if (index) return { entry, index };
    if (!entry.manifest)
      return { entry, problem: 'the report is pruned, and its index is missing or damaged' };
    try {
      return {
        entry,
        index: await inTurn(async () =>
          openIndex(workspace, await openReportIn(timeline, entry.identity.folder)),
        ),
      };
    } catch (error) {
      if (error instanceof DamagedReportError)
        return { entry, problem: `the report ${entry.manifest} is damaged` };
      throw error;
    }
  }
  // No work may outlast the workspace.
  return pMap(entries, open, { concurrency: LOOKUPS_AT_ONCE, stopOnError: false }).catch(
    (error: AggregateError) => {
      throw error.errors[0];
    },
  );
}

/**
 * Tables for folders too small for an entry's index: those of an earlier scan that was kept, or else of a new one.
 * Undefined if the report is gone.
 */
export async function scanEntry(
  workspace: Workspace,
  timeline: Timeline,
  { identity, manifest }: TimelineEntry,
  grouping: Grouping,
  keep = false,
): Promise<Index | undefined> {
  const earlier = await fetchIndex(workspace, timeline, { ...identity, grouping }, ['totals']);
  if (earlier || !manifest) return earlier;
  const report = await openReportIn(timeline, identity.folder);
  const scanned = await makeIndex(workspace, report, grouping);
  if (keep) await saveIndex(workspace, report, scanned).catch(unlessRefused);
  return scanned;
}

export async function requireScan(...args: Parameters<typeof scanEntry>): Promise<Index> {
  const [, , { time }, grouping] = args;
  const scanned = await scanEntry(...args);
  if (scanned) return scanned;
  throw new PermanentError(`Nothing is known of ${time.toISOString()}: ${tooSmall(grouping)}.`);
}

export function tooSmall({ prefix }: Grouping): string {
  const advice = isFolder(prefix)
    ? 'ask about folders further up'
    : 'to name a folder, end the prefix with a slash';
  return `the report is pruned, and its index does not go into such detail; ${advice}`;
}

async function describeEntry(
  configuration: Configuration,
  dated: DatedFolder,
  identity: IndexIdentity,
): Promise<TimelineEntry> {
  const manifest =
    identity.checksum === undefined ? null : configuration.storage.locate(dated.folder + MANIFEST_FILE);
  for await (const { facts } of findIndexes(configuration, identity)) {
    const { time, prefix, objects, bytes, hasSizes } = facts;
    return { identity, manifest, time: new Date(time), prefix, objects, bytes: hasSizes ? bytes : null };
  }
  // The time must be the one that its index will record, which need not be the one in its folder's name.
  const report = manifest ? await openReportIn(configuration, dated.folder).catch(unlessRefused) : undefined;
  const { objects = null, objectBytes = null, scope } = report?.details ?? {};
  return {
    identity,
    manifest,
    time: (report ?? dated).time,
    prefix: scope?.prefix ?? '',
    objects,
    bytes: objectBytes,
  };
}

/** Once a report is gone, its index is believed only if it is of the same objects as the newest report. */
async function subjectOf(configuration: Configuration): Promise<Partial<IndexIdentity>> {
  const [newest] = await listNewestReports(configuration.storage);
  const report = newest && (await openReportIn(configuration, newest.folder).catch(unlessRefused));
  return report ? { bucket: report.manifest.sourceBucket, prefix: report.details?.scope.prefix ?? '' } : {};
}
