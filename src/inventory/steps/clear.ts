import { PermanentError, QuotaError } from '../../base/errors.js';
import {
  CHECKSUM_FILE,
  isReportFolder,
  MANIFEST_FILE,
  type Manifest,
  OWN_FILES,
  reportFolder,
  symlinkKey,
} from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { dataPrefix, openDestination, type Run, type RunName } from '../job/run.js';
import { getJson, putJson, runFolder } from '../job/staging.js';
import { listReservations, reservingFolder } from './folders.js';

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

/** Clears what earlier runs of the job have left. Runs never overlap, so those were terminated. */
export async function clearEarlierRuns(staging: Storage, name: RunName, startedAt: number): Promise<void> {
  for (const other of await listRuns(staging, name.jobKey)) {
    // An attempt whose worker was frozen can wake after its own run has ended, and find the next.
    const isLater = ((await recordedRun(staging, other))?.startedAt ?? 0) > startedAt;
    if (other.runId !== name.runId && !isLater) await clearRun(staging, other);
  }
}

/**
 * For a step that has written to the destination. If `stagedKey` is gone, the run was cleared up while this
 * attempt was held up, and nothing else would remove what it has just written.
 */
export async function clearIfEnded(staging: Storage, run: Run, stagedKey: string): Promise<void> {
  if ((await staging.size(stagedKey)) === undefined) await clearDestination(run, false);
}

/** Removes the run's files that no report needs. Beside a whole report, that is only what a killed write left. */
async function clearDestination(run: Run, keepFiles: boolean): Promise<void> {
  const { destination } = await openDestination(run.job);
  const unneeded = await findUnneeded(run, keepFiles);
  if (unneeded.inFolder.length === 0) {
    await destination.remove(unneeded.inData);
    return;
  }
  const clear = async (): Promise<void> => {
    const { inFolder, inData } = await findUnneeded(run, keepFiles);
    await destination.remove(inFolder);
    await destination.remove(inData);
  };
  // A full store refuses the reservation, and needs the room.
  await reservingFolder(run, clear).catch((error) => {
    if (!(error instanceof QuotaError)) throw error;
    return clear();
  });
}

/** `inFolder` are the keys that the report's folder names, which another run could come to use. */
async function findUnneeded(run: Run, keepFiles: boolean): Promise<{ inFolder: string[]; inData: string[] }> {
  const { destination, base } = await openDestination(run.job);
  const name = reportFolder(run.reportTime);
  const data = base + dataPrefix(run.runId);
  // Listed before they are judged, so that a report which is published meanwhile is not among them.
  const [symlinks, besideManifest, dataFiles] = await Promise.all([
    destination.list(base + symlinkKey(name)),
    destination.list(`${base}${name}/`),
    destination.list(data),
  ]);
  const reservations = await listReservations(destination, base);

  // The record may be that of a late attempt at planning, which chose another folder than the run used.
  const folders = (await destination.listFolders(base)).filter(
    (folder) => isReportFolder(folder) && folder >= reportFolder(run.startedAt),
  );
  const needed = new Set<string>();
  let spentReservations: string[] = [];
  for (const folder of folders) {
    const path = `${base}${folder}/`;
    const whole =
      (keepFiles && folder === name) || (await destination.size(path + CHECKSUM_FILE)) !== undefined;
    const manifest = await getJson<Manifest>(destination, path + MANIFEST_FILE);
    const files = (manifest?.files ?? []).map(({ key }) => key.slice(destination.prefix.length));
    // A run that follows a failed one can take the same folder, and may be about to write its checksum.
    if (!whole && files.every((key) => key.startsWith(data))) continue;
    const own = [MANIFEST_FILE, CHECKSUM_FILE, ...OWN_FILES].map((file) => path + file);
    for (const key of [...files, ...own, base + symlinkKey(folder)]) needed.add(key);
    // No run will choose a folder up to that of a whole report.
    if (whole && folder === name)
      spentReservations = reservations.filter(({ folder }) => folder <= name).map(({ key }) => key);
  }
  const isUnneeded = (key: string): boolean => !needed.has(key);
  const reservedByAnother = reservations.some(({ folder, runId }) => folder === name && runId !== run.runId);
  return {
    inFolder: reservedByAnother ? [] : [...symlinks, ...besideManifest].filter(isUnneeded),
    inData: [...dataFiles.filter(isUnneeded), ...spentReservations],
  };
}
