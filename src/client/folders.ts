// What `report list`, `history` and `bill` do. Each takes a configuration's folder, and reads its folder indexes.
import type { Bill, BillOptions } from '../reports/folders/bill.js';
import type {
  Folder,
  FolderPage,
  FolderPageOptions,
  LargestFoldersOptions,
} from '../reports/folders/browse.js';
import type { History, HistoryOptions } from '../reports/folders/history.js';
import type { ReportEntry, Timeline } from '../reports/folders/timeline.js';
import type { Hold } from '../reports/prune/hold.js';
import { parseLocation } from '../storage/location.js';
import type { S3Options } from '../storage/s3-options.js';

export type {
  Bill,
  BillOptions,
  Folder,
  FolderPage,
  FolderPageOptions,
  History,
  HistoryOptions,
  LargestFoldersOptions,
  ReportEntry,
};

export interface ListedReport extends ReportEntry {
  /** The sudden loss for which this report is not pruned. */
  hold?: Hold;
}

/** The finished reports, newest first, with those of which pruning has left only the index. */
export async function listReports(target: string, options: S3Options = {}): Promise<ListedReport[]> {
  const [{ storage, entries }, { findHold, isHeld }] = await Promise.all([
    timelineOf(target, options),
    import('../reports/prune/hold.js'),
  ]);
  const hold = await findHold(storage);
  return entries.map(({ identity, ...entry }) =>
    entry.manifest && isHeld(identity, hold) ? { ...entry, hold } : entry,
  );
}

/** The objects and bytes of a prefix over time, and of the folders in it that grew or shrank most. */
export async function folderHistory(
  target: string,
  options: S3Options & HistoryOptions = {},
): Promise<History> {
  return (await import('../reports/folders/history.js')).folderHistory(
    await timelineOf(target, options),
    options,
  );
}

/** What each folder stored during a month, and what that cost. */
export async function monthlyBill(target: string, options: S3Options & BillOptions): Promise<Bill> {
  return (await import('../reports/folders/bill.js')).monthlyBill(await timelineOf(target, options), options);
}

/** A folder's totals and one page of its subfolders, in any report, and if wanted beside an earlier one. */
export async function listFolders(
  target: string,
  options: S3Options & FolderPageOptions = {},
): Promise<FolderPage> {
  return (await import('../reports/folders/browse.js')).listFolders(
    await timelineOf(target, options),
    options,
  );
}

/** The largest folders at any depth. */
export async function largestFolders(
  target: string,
  options: S3Options & LargestFoldersOptions = {},
): Promise<Folder[]> {
  return (await import('../reports/folders/browse.js')).largestFolders(
    await timelineOf(target, options),
    options,
  );
}

async function timelineOf(target: string, options: S3Options): Promise<Timeline> {
  return (await import('../reports/folders/timeline.js')).openTimeline(parseLocation(target, options));
}
