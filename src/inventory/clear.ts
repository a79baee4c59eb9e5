import { PermanentError } from '../errors.js';
import type { Storage } from '../storage/storage.js';
import {
  CELLS_FILE,
  CHECKSUM_FILE,
  DETAILS_FILE,
  MANIFEST_FILE,
  type Manifest,
  reportFolder,
  symlinkKey,
} from './manifest.js';
import { dataPrefix, openDestination, type Run, type RunName } from './run.js';
import { getJson, putJson, runFolder } from './staging.js';

const RUN_FILE = 'run.json';

/** Notes where a run delivers, so that it can be cleared up even if its workflow is terminated. */
export function recordRun(staging: Storage, run: Run): Promise<void> {
  return putJson(staging, runFolder(run) + RUN_FILE, run);
}

export function recordedRun(staging: Storage, name: RunName): Promise<Run | undefined> {
  return getJson<Run>(staging, runFolder(name) + RUN_FILE);
}

/** The runs of a job that have anything in staging. */
export async function listRuns(staging: Storage, jobKey: string): Promise<RunName[]> {
  return (await staging.listFolders(`${jobKey}/`)).map((runId) => ({ jobKey, runId }));
}

/** Removes what an ended run staged and, unless its report is whole or `keepFiles` is set, what it delivered. */
export async function clearRun(staging: Storage, name: RunName, keepFiles = false): Promise<void> {
  const runKey = runFolder(name) + RUN_FILE;
  // Staged files go first: then no transfer that is still running can deliver another.
  await staging.remove((await staging.list(runFolder(name))).filter((key) => key !== runKey));
  const run = await recordedRun(staging, name);
  try {
    if (run) await clearDestination(run, keepFiles);
  } catch (error) {
    // We remove as much as we are allowed to.
    if (!(error instanceof PermanentError)) throw error;
  }
  await staging.remove([runKey]);
}

async function clearDestination(run: Run, keepFiles: boolean): Promise<void> {
  const { destination, base } = await openDestination(run.job);
  const name = reportFolder(run.reportTime);
  const folder = `${base}${name}/`;
  const whole = keepFiles || (await destination.size(folder + CHECKSUM_FILE)) !== undefined;
  const manifest = whole ? await getJson<Manifest>(destination, folder + MANIFEST_FILE) : undefined;
  const kept = [
    ...(manifest?.files ?? []).map(({ key }) => key.slice(destination.prefix.length)),
    ...(whole ? [MANIFEST_FILE, CHECKSUM_FILE, DETAILS_FILE, CELLS_FILE].map((file) => folder + file) : []),
    ...(whole ? [base + symlinkKey(name)] : []),
  ];
  const keep = new Set(kept);
  // Beside a whole report, this finds only what a killed write left.
  for (const prefix of [base + symlinkKey(name), folder, base + dataPrefix(run.runId)]) {
    await destination.remove((await destination.list(prefix)).filter((key) => !keep.has(key)));
  }
}
