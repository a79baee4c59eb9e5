// What the server can tell of the reports in a configuration's folder. It loads DuckDB.
import { LRUCache } from 'lru-cache';
import { NotIndexedError } from '../../reports/folder-index/folder-index.js';
import { type Bill, type BillOptions, monthlyBill } from '../../reports/folders/bill.js';
import { type FolderPageOptions, largestFolders, listFolders } from '../../reports/folders/browse.js';
import { folderHistory } from '../../reports/folders/history.js';
import type { Prices } from '../../reports/folders/prices.js';
import { summarize } from '../../reports/folders/summary.js';
import { readTimeline, type Timeline, type TimelineEntry } from '../../reports/folders/timeline.js';
import type { WorkspaceOptions } from '../../reports/options.js';
import { findHold } from '../../reports/prune/hold.js';
import { findCold } from '../../reports/reads/cold.js';
import { listKeptReads } from '../../reports/reads/files.js';
import { ColdRefusal } from '../../reports/reads/refusal.js';
import { openReportIn, type Report } from '../../reports/report.js';
import { openStorage } from '../../storage/open.js';
import type { Location } from '../../storage/storage.js';
import { HttpError } from '../http/http-error.js';
import { createAnswerCache } from './answer-cache.js';

export type ReportCache = ReturnType<typeof createReportCache>;

/** One folder of one report. */
interface FolderQuery extends Prices {
  /** The name of the report's dated folder. By default, the newest. */
  report?: string;
  prefix: string;
}

type PageQuery = FolderQuery &
  Pick<FolderPageOptions, 'sort' | 'reverse' | 'offset' | 'limit'> & { earlier?: string };

const PREFIXES = 12;
/** Other processes add the indexes that a history lacks. */
const HISTORY_KEEP_MS = 60_000;

/**
 * A finished report never changes, so what has been read of one is kept. An answer is undefined while it is being
 * worked out. Listing the store is no such work: a caller waits for that, and so hears if it fails.
 */
export function createReportCache(patienceMs?: number) {
  const described = new LRUCache<string, TimelineEntry>({ max: 50_000 });
  let reportsRead = 0;
  const { ask, close } = createAnswerCache(patienceMs);
  const timelineOf = (folder: Location): Promise<Timeline> => readTimeline(folder, described);

  /** What the indexes cannot answer takes a whole report to read, and so goes to a queue where it delays no look-up. */
  async function askIndexes<T>(
    timeline: Timeline,
    entries: TimelineEntry[],
    question: unknown[],
    work: (options: WorkspaceOptions) => Promise<T>,
  ): Promise<T | undefined> {
    const key = [timeline.location, entries.map(({ identity }) => identity), ...question];
    const found = await ask({
      key,
      queue: 'lookUp',
      work: (signal) =>
        work({ signal, indexOnly: true }).catch((error) => {
          if (error instanceof NotIndexedError) return null;
          throw error;
        }),
    });
    if (found !== null) return found;
    return ask({
      key: ['read', ...key],
      queue: 'index',
      work: (signal) => work({ signal }).finally(() => reportsRead++),
    });
  }

  return {
    close,

    async list(folder: Location, withPruned = false) {
      const { entries } = await timelineOf(folder);
      return entries
        .filter(({ manifest }) => manifest || withPruned)
        .map((entry) => ({
          report: nameOf(entry),
          time: entry.time,
          objects: entry.objects ?? undefined,
          bytes: entry.bytes ?? undefined,
          prefix: entry.prefix || undefined,
          pruned: entry.manifest ? undefined : true,
        }));
    },

    hold: async (folder: Location) => ({ hold: await findHold(await openStorage(folder)) }),

    async summarize(folder: Location, query: FolderQuery) {
      const timeline = await timelineOf(folder);
      const entry = entryNamed(timeline, query.report);
      return askIndexes(timeline, [entry], ['summary', query], async (options) =>
        summarize(await open(timeline, entry), { ...query, ...options, top: PREFIXES }),
      );
    },

    async listFolders(folder: Location, query: PageQuery) {
      const timeline = await timelineOf(folder);
      const entry = entryNamed(timeline, query.report);
      const earlier = query.earlier ? [entryNamed(timeline, query.earlier)] : [];
      return askIndexes(timeline, [entry, ...earlier], ['folders', query], (options) =>
        listFolders(timeline, { ...query, ...options, time: entry.time, earlier: earlier[0]?.time }),
      );
    },

    async largestFolders(folder: Location, query: FolderQuery & { limit: number }) {
      const timeline = await timelineOf(folder);
      const entry = entryNamed(timeline, query.report);
      return askIndexes(timeline, [entry], ['largest', query], (options) =>
        largestFolders(timeline, { ...query, ...options, time: entry.time }),
      );
    },

    async history(folder: Location, prefix: string) {
      const timeline = await timelineOf(folder);
      // Taken as pruned, a report is never read. Opening a page must not set off a scan of a year's reports.
      const entries = timeline.entries.map((entry) => ({ ...entry, manifest: null }));
      const history = await ask({
        key: ['history', folder, entries.map(({ identity }) => identity), reportsRead, prefix],
        queue: 'lookUp',
        keepMs: HISTORY_KEEP_MS,
        work: (signal) => folderHistory({ ...timeline, entries }, { prefix, depth: 0, signal }),
      });
      return history && { points: history.points, unknown: history.unknown.map(({ time }) => time) };
    },

    async bill(folder: Location, query: BillOptions): Promise<Bill | undefined> {
      const timeline = await timelineOf(folder);
      const key = ['bill', folder, timeline.entries.map(({ identity }) => identity), query];
      return ask({ key, queue: 'scan', work: (signal) => monthlyBill(timeline, { ...query, signal }) });
    },

    /** Either what is cold, or why that cannot be told. */
    async cold(folder: Location, query: FolderQuery & { days: number }) {
      const timeline = await timelineOf(folder);
      const entry = entryNamed(timeline, query.report);
      const report = await open(timeline, entry);
      const reads = await listKeptReads(report);
      if (reads.length === 0) return { hasReads: false };
      return ask({
        key: ['cold', folder, entry.identity, reads, query],
        queue: 'scan',
        canAbandon: true,
        work: (signal) =>
          findCold(report, { ...query, top: PREFIXES, signal }).then(
            (cold) => ({ hasReads: true, cold }),
            (error) => {
              if (error instanceof ColdRefusal) return { hasReads: true, refusal: error.message };
              throw error;
            },
          ),
      });
    },
  };
}

function nameOf({ identity }: TimelineEntry): string {
  return identity.folder.slice(0, -1);
}

function entryNamed({ entries, location }: Timeline, name: string | undefined): TimelineEntry {
  const entry = entries.find((entry) => (name ? nameOf(entry) === name : entry.manifest));
  if (entry) return entry;
  throw new HttpError(404, `There is no finished report ${name ? `${name} ` : ''}in ${location.url}.`);
}

function open(timeline: Timeline, entry: TimelineEntry): Promise<Report> {
  if (entry.manifest) return openReportIn(timeline, entry.identity.folder);
  throw new HttpError(404, `The report ${nameOf(entry)} is pruned. Only the totals of its folders are left.`);
}
