// Which folder a run's report goes in, and how it is kept from every other run.
//
// An attempt whose worker froze can wake at any time, even after its run was cancelled, and send the write that it
// was about to. No store can be relied on to refuse that. So an attempt reserves its run's folder while it changes it,
// by an empty file among the data files, and no later run chooses a folder that is reserved.
import { randomUUID } from 'node:crypto';
import { PermanentError } from '../../base/errors.js';
import { isFolderMisdated } from '../../report-format/dates.js';
import {
  DETAILS_FILE,
  isReportFolder,
  type ReportDetails,
  reportFolder,
} from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import type { Job } from '../job/job.js';
import { openDestination, type Run } from '../job/run.js';
import { getJson } from '../job/staging.js';

const MINUTE_MS = 60_000;

const RESERVATION_PREFIX = 'data/writing_';

export interface EarlierFolders {
  /** Oldest first. */
  past: string[];
  /** Dated ahead, by a wrong clock or by hand. These say nothing of which report is the latest. */
  misdated: string[];
  /** Folders that an attempt of another run may yet change. */
  reserved: string[];
}

export async function findEarlierFolders(job: Job): Promise<EarlierFolders> {
  const { destination, base } = await openDestination(job);
  // In this order, since an attempt lets go of its folder only after it has written there.
  const reserved = (await listReservations(destination, base)).map(({ folder }) => folder);
  const names = (await destination.listFolders(base)).filter(isReportFolder).sort();

  const isMisdated = (folder: string): Promise<boolean> =>
    isFolderMisdated(folder, () => getJson<ReportDetails>(destination, `${base}${folder}/${DETAILS_FILE}`));
  const folders: EarlierFolders = { past: [], misdated: [], reserved };
  for (const name of names) folders[(await isMisdated(name)) ? 'misdated' : 'past'].push(name);
  return folders;
}

/** Readers take the last folder for the newest report, so a free minute before it will not do. */
export function chooseReportTime(startedAt: number, { past, misdated, reserved }: EarlierFolders): number {
  const last = past.at(-1) ?? '';
  const taken = new Set([...misdated, ...reserved]);
  let time = startedAt - (startedAt % MINUTE_MS);
  while (reportFolder(time) <= last || taken.has(reportFolder(time))) time += MINUTE_MS;
  return time;
}

/**
 * Reserves the run's folder during `change`, which must first check that it is still wanted: the run may have ended
 * before it was reserved. What a killed attempt leaves is removed by the next run that makes a whole report.
 */
export async function reservingFolder<T>(run: Run, change: () => Promise<T>): Promise<T> {
  const { destination, base } = await openDestination(run.job);
  const key = `${base}${RESERVATION_PREFIX}${reportFolder(run.reportTime)}_${run.runId}_${randomUUID()}`;
  await destination.put(key, Buffer.alloc(0));
  try {
    return await change();
  } finally {
    await destination.remove([key]).catch(() => {});
  }
}

export async function listReservations(
  destination: Storage,
  base: string,
): Promise<{ key: string; folder: string; runId: string }[]> {
  return (await destination.list(base + RESERVATION_PREFIX)).map((key) => {
    const [folder = '', runId = ''] = key.slice((base + RESERVATION_PREFIX).length).split('_');
    return { key, folder, runId };
  });
}

export function overtaken(destination: Storage, folder: string): PermanentError {
  return new PermanentError(
    `Another job wrote to ${destination.locate(folder)} while this one ran. ` +
      'Run a configuration from one place at a time, or give each job its own id.',
  );
}
