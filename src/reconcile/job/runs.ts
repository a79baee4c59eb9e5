// Where finished runs are kept, and how to find them.
import pMap from 'p-map';
import { getJson } from '../../inventory/job/staging.js';
import { openStorage } from '../../storage/open.js';
import type { Location } from '../../storage/storage.js';
import type { ReconcileJob } from './job.js';
import type { Reconciled, ReconcileRun } from './run.js';

export const RUN_FILES = {
  /** Written last: the lists beside it are whole. */
  summary: 'summary.json',
  orphans: 'orphans.jsonl',
  missing: 'missing.jsonl',
  mismatched: 'mismatched.jsonl',
  undated: 'undated.jsonl',
  rclone: 'orphans.txt',
  batch: 'orphans.csv',
} as const;

/** A folder of its own, so that no reader of reports takes a run for one. */
const RUNS_FOLDER = 'reconciled';

/** Matches the keys of every run's files. */
export const RUN_FILE_PATTERN = `/${RUNS_FOLDER}/\\d{4}-\\d\\d-\\d\\dT[\\d-]{8}Z-[\\da-f]{8}/[^/]+$`;

/** The name of a run's folder. Names sort by time, and no two runs share one. */
export function runName({ startedAt, runId }: Pick<ReconcileRun, 'startedAt' | 'runId'>): string {
  return `${new Date(startedAt).toISOString().slice(0, 19).replaceAll(':', '-')}Z-${runId.slice(0, 8)}`;
}

/** The key of a run's folder in the destination, with a final slash. */
export function runFolderKey({ bucket, id }: Pick<ReconcileJob, 'bucket' | 'id'>, run: string): string {
  return `${bucket}/${id}/${RUNS_FOLDER}/${run}/`;
}

export interface RunsQuery {
  /** Only the latest so many. By default, all. */
  limit?: number;
}

/** A job's finished runs, the latest first. */
export function listRuns(
  { destination, bucket, id }: Pick<ReconcileJob, 'destination' | 'bucket' | 'id'>,
  query: RunsQuery = {},
): Promise<Reconciled[]> {
  return listRunsIn({ ...destination, url: `${destination.url}/${bucket}/${id}` }, query);
}

/** The same, given the job's folder: DESTINATION/BUCKET/ID. */
export async function listRunsIn(
  folder: Location,
  { limit = Infinity }: RunsQuery = {},
): Promise<Reconciled[]> {
  const storage = await openStorage(folder);
  const names = (await storage.listFolders(`${RUNS_FOLDER}/`)).sort().reverse();
  const read = async (name: string): Promise<Reconciled | []> =>
    (await getJson<Reconciled>(storage, `${RUNS_FOLDER}/${name}/${RUN_FILES.summary}`)) ?? [];
  const runs: Reconciled[] = [];
  // A run that is being written has no summary yet.
  while (names.length > 0 && runs.length < limit)
    runs.push(...(await pMap(names.splice(0, limit - runs.length), read, { concurrency: 16 })).flat());
  return runs;
}

/** A file of a finished run in the job's folder. Undefined if `run` is anything but the name of such a run. */
export async function openRunFile(
  folder: Location,
  run: string,
  file: keyof typeof RUN_FILES,
): Promise<AsyncIterable<Buffer> | undefined> {
  const storage = await openStorage(folder);
  const keyOf = (name: string): string => `${RUNS_FOLDER}/${run}/${name}`;
  const isRun = (await storage.listFolders(`${RUNS_FOLDER}/`)).includes(run);
  const isFinished = isRun && (await storage.size(keyOf(RUN_FILES.summary))) !== undefined;
  return isFinished ? storage.open(keyOf(RUN_FILES[file])) : undefined;
}
