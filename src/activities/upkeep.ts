// What a scheduled job does once its report is whole. DuckDB is slow to load, so a worker loads it only for these.
import pLimit from 'p-limit';
import { type Run, reportsLocation } from '../inventory/job/run.js';
import { reportFolder } from '../report-format/manifest.js';
import type { Damage } from '../reports/damage.js';
import type { FileRange } from '../reports/folder-index/folder-index.js';
import { checkForLoss, type LossCheck } from '../reports/prune/hold.js';
import { openStorage } from '../storage/open.js';
import type { Storage } from '../storage/storage.js';
import { runActivity } from './activity.js';

/** Each scan uses every core and up to 600 MB. With two, a small report need not wait for a large one. */
const SCANS_AT_ONCE = 2;

export interface UpkeepActivities {
  checkForLoss(run: Run, maxLossPercent: number): Promise<LossCheck>;
  /** Gives the key of a part of the folder index. */
  indexFiles(run: Run, files: FileRange): Promise<string>;
  /** Without `parts`, it reads the whole report itself. */
  writeIndex(run: Run, parts: string[]): Promise<void>;
  /** Gives the number of reports removed, and the first damage for which one was not. */
  pruneReports(run: Run, keep: number): Promise<{ removed: number; damage?: Damage }>;
}

export function upkeepActivities(staging: Storage): UpkeepActivities {
  const limit = pLimit(SCANS_AT_ONCE);
  const runScan = <T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> =>
    runActivity(({ signal }) => limit(work, signal));
  const loadIndexing = () => import('../inventory/steps/folder-index.js');
  return {
    checkForLoss: ({ job }, maxLossPercent) =>
      runActivity(async () => checkForLoss(await openStorage(reportsLocation(job)), maxLossPercent)),
    indexFiles: (run, files) =>
      runScan(async (signal) => (await loadIndexing()).indexFiles(staging, run, files, signal)),
    writeIndex: (run, parts) =>
      runScan(async (signal) => (await loadIndexing()).writeIndex(staging, run, parts, signal)),
    // It indexes the old reports that have no index yet.
    pruneReports: ({ job, reportTime }, keep) =>
      runScan(async (signal) => {
        const { pruneReports } = await import('../reports/prune/prune.js');
        const justMade = `${reportFolder(reportTime)}/`;
        const { removed, skipped } = await pruneReports(reportsLocation(job), { keep, signal }, justMade);
        return { removed: removed.length, damage: skipped[0] };
      }),
  };
}
