// What a scheduled job does once its report is whole.
import type { Run } from '../inventory/job/run.js';
import { reportsLocation } from '../inventory/job/run.js';
import type { Damage } from '../reports/damage.js';
import { checkForLoss, type LossCheck } from '../reports/hold.js';
import { openStorage } from '../storage/open.js';
import { runActivity } from './activity.js';

export interface UpkeepActivities {
  checkForLoss(run: Run, maxLossPercent: number): Promise<LossCheck>;
  /** Gives the number of reports removed, and the first damage for which one was not. */
  pruneReports(run: Run, keep: number): Promise<{ removed: number; damage?: Damage }>;
}

export function upkeepActivities(): UpkeepActivities {
  return {
    checkForLoss: ({ job }, maxLossPercent) =>
      runActivity(async () => checkForLoss(await openStorage(reportsLocation(job)), maxLossPercent)),
    pruneReports: ({ job }, keep) =>
      runActivity(async ({ signal }) => {
        const { pruneReports } = await import('../reports/prune.js');
        const { removed, skipped } = await pruneReports(reportsLocation(job), { keep, signal });
        return { removed: removed.length, damage: skipped[0] };
      }),
  };
}
