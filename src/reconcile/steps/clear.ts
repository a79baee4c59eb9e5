import { PermanentError } from '../../base/errors.js';
import { jobId } from '../../inventory/job/build.js';
import type { RunName } from '../../inventory/job/run.js';
import { getJson, putJson, runFolder } from '../../inventory/job/staging.js';
import { clearRun, listRuns, recordedRun } from '../../inventory/steps/clear.js';
import { openStorage } from '../../storage/open.js';
import type { Storage } from '../../storage/storage.js';
import { reconcileJobId } from '../job/job.js';
import type { ReconcileRun } from '../job/run.js';
import { RUN_FILES, runFolderKey, runName } from '../job/runs.js';

const RECORD_FILE = 'reconcile.json';

/** Where in staging a run's two inventories deliver their reports. */
export function inventoriesFolder(name: RunName): string {
  return `${runFolder(name)}inventories`;
}

/** Notes where a run delivers, so that it can be cleared up even if its workflow is terminated. */
export function recordRun(staging: Storage, run: ReconcileRun): Promise<void> {
  return putJson(staging, runFolder(run) + RECORD_FILE, run);
}

/** Undefined once the run has been cleared up, and for an inventory. */
export function recordedReconcile(staging: Storage, name: RunName): Promise<ReconcileRun | undefined> {
  return getJson(staging, runFolder(name) + RECORD_FILE);
}

/** The workflow id of a run in staging, of either kind. */
export async function workflowOfRun(staging: Storage, name: RunName): Promise<string | undefined> {
  const inventory = await recordedRun(staging, name);
  if (inventory) return jobId(inventory.job);
  const run = await recordedReconcile(staging, name);
  return run && reconcileJobId(run.job);
}

/** Removes what an ended run of either kind staged and, unless it finished, what it delivered. */
export async function clearAnyRun(staging: Storage, name: RunName): Promise<void> {
  const run = await recordedReconcile(staging, name);
  if (run) {
    await clearInventories(staging, run);
    await removeUnfinishedLists(run);
  }
  // An inventory that ends early leaves its destination as an empty directory, which would keep the run in staging
  // for ever. Removing any key in a directory removes the directory too, if that is empty.
  await staging.remove([`${inventoriesFolder(name)}/none`]);
  await clearRun(staging, name);
}

/** Runs never overlap, so earlier ones that have left anything were terminated. */
export async function clearEarlierRuns(
  staging: Storage,
  own: RunName & { startedAt: number },
): Promise<void> {
  for (const other of await listRuns(staging, own.jobKey)) {
    // An attempt whose worker was frozen can wake after its own run has ended, and find the next.
    const isLater = ((await recordedReconcile(staging, other))?.startedAt ?? 0) > own.startedAt;
    if (other.runId !== own.runId && !isLater) await clearAnyRun(staging, other);
  }
}

export async function removeUnfinishedLists(run: ReconcileRun): Promise<void> {
  const folder = runFolderKey(run.job, runName(run));
  try {
    const destination = await openStorage(run.job.destination);
    const keys = await destination.list(folder);
    const finished = keys.includes(folder + RUN_FILES.summary);
    const own = Object.values(RUN_FILES).map((file) => folder + file);
    await destination.remove(keys.filter((key) => !(finished && own.includes(key))));
  } catch (error) {
    // We remove as much as we are allowed to.
    if (!(error instanceof PermanentError)) throw error;
  }
}

/** They clear up after themselves, unless they were terminated with their parent. */
async function clearInventories(staging: Storage, { jobKey, inventories }: ReconcileRun): Promise<void> {
  for (const [side, job] of Object.entries(inventories)) {
    for (const name of await listRuns(staging, `${jobKey}-${side}`))
      if ((await workflowOfRun(staging, name)) === jobId(job)) await clearRun(staging, name);
  }
}
