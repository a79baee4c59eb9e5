import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { quotedString } from '@duckdb/node-api';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import { getStaged, missingFromStaging, putJson } from '../../inventory/job/staging.js';
import type { Faults } from '../../inventory/job/summary.js';
import { LISTS, type ListName } from '../../inventory/job/summary.js';
import { writeKeyList } from '../../reports/sql/key-list.js';
import { openStorage } from '../../storage/open.js';
import type { Storage } from '../../storage/storage.js';
import { reconcileJobId } from '../job/job.js';
import type { Reconciled, ReconcileRun } from '../job/run.js';
import { RUN_FILES, runFolderKey, runName } from '../job/runs.js';
import { type AskRequest, EXAMPLES, linesKey, type Outcome } from './ask.js';
import { recordedReconcile, removeUnfinishedLists } from './clear.js';
import type { Joined } from './join.js';
import { type Verdict, withSmallWorkspace } from './judge.js';

export interface PublishRequest extends Pick<AskRequest, 'run'> {
  /** How many the listing had. */
  objects: number;
  joined: Joined;
  /** In the order of their batches. */
  receipts: string[];
}

type Part = Outcome & { receipt: string };

/** Puts the batches' lines together in the destination. Returns the summary, which is yet to be written. */
export async function writeLists(
  staging: Storage,
  request: PublishRequest,
  signal: AbortSignal,
): Promise<Reconciled> {
  const { run, joined, receipts } = request;
  const { job } = run;
  const destination = await openStorage(job.destination);
  const folder = runFolderKey(job, runName(run));
  const partsIn = async (receipt: string): Promise<Part[]> =>
    (await getStaged<Outcome[]>(staging, receipt)).map((outcome) => ({ ...outcome, receipt }));
  const parts = (await pMap(receipts, partsIn, { concurrency: 16 })).flat();
  const partsOf = (wanted: Verdict): Part[] => parts.filter(({ verdict }) => verdict === wanted);
  async function* linesOf(list: ListName): AsyncIterable<Buffer> {
    for (const key of partsOf(list).map(({ receipt }) => linesKey(receipt, list))) {
      const lines = await staging.open(key);
      if (!lines) throw missingFromStaging(staging, key);
      yield* lines;
    }
  }

  const skipped = await whileRunLasts(staging, run, async () => {
    for (const list of LISTS) await destination.put(folder + RUN_FILES[list], linesOf(list), signal);
    return writeKeyLists(
      run,
      linesOf('orphans'),
      (file, body) => destination.put(folder + file, body, signal),
      signal,
    );
  });

  const locate = (file: keyof typeof RUN_FILES): string => destination.locate(folder + RUN_FILES[file]);
  const count = (verdict: Verdict): number => partsOf(verdict).reduce((sum, { objects }) => sum + objects, 0);
  const faults = (list: ListName): Faults => {
    const sizes = partsOf(list).flatMap(({ bytes }) => bytes ?? []);
    const bytes = sizes.length === 0 && count(list) > 0 ? null : sizes.reduce((sum, size) => sum + size, 0);
    return { objects: count(list), bytes, list: locate(list) };
  };
  const examples = (list: ListName): string[] =>
    partsOf(list)
      .flatMap((part) => part.examples)
      .slice(0, EXAMPLES);
  const ofEachList = <T>(value: (list: ListName) => T) =>
    Object.fromEntries(LISTS.map((list) => [list, value(list)])) as Record<ListName, T>;
  return {
    job: reconcileJobId(job),
    matched: joined.matched + count('matched'),
    tooNew: joined.tooNew + count('tooNew') + count('undated'),
    ignored: joined.ignored + count('ignored'),
    ...ofEachList(faults),
    examples: ofEachList(examples),
    keyLists: { rclone: locate('rclone'), batch: locate('batch'), skipped },
    warning: joined.warning,
    run: runName(run),
    folder: destination.locate(folder.slice(0, -1)),
    objects: request.objects,
    source: job.source,
    with: job.with.url,
    graceSeconds: job.graceSeconds,
    startedAt: new Date(run.startedAt).toISOString(),
    endedAt: new Date().toISOString(),
  };
}

/** Tells readers that the lists are whole. */
export async function writeSummary(run: ReconcileRun, summary: Reconciled): Promise<void> {
  await putJson(
    await openStorage(run.job.destination),
    runFolderKey(run.job, summary.run) + RUN_FILES.summary,
    summary,
  );
}

/** Returns how many keys rclone's list lacks. */
function writeKeyLists(
  run: ReconcileRun,
  orphans: AsyncIterable<Buffer>,
  deliver: (file: string, body: AsyncIterable<Buffer>) => Promise<unknown>,
  signal: AbortSignal,
): Promise<number> {
  return withSmallWorkspace({ signal }, async (workspace) => {
    const lines = join(workspace.directory, RUN_FILES.orphans);
    await pipeline(orphans, createWriteStream(lines), { signal });
    const keys = `FROM read_ndjson(${quotedString(lines)}, columns = {key: 'VARCHAR'})`;
    let skipped = 0;
    for (const format of ['rclone', 'batch'] as const) {
      const path = join(workspace.directory, RUN_FILES[format]);
      const options = { format, path, skipUnlistable: true };
      skipped += (await writeKeyList(workspace, keys, run.inventories.objects.bucket, options)).skipped;
      await deliver(RUN_FILES[format], createReadStream(path));
      await rm(path);
    }
    return skipped;
  });
}

/** An attempt whose worker was frozen may write after its run was cleared up, and nothing else would remove that. */
async function whileRunLasts<T>(staging: Storage, run: ReconcileRun, write: () => Promise<T>): Promise<T> {
  const [written] = await Promise.allSettled([write()]);
  if (!(await recordedReconcile(staging, run))) {
    await removeUnfinishedLists(run);
    throw new PermanentError('The run was cleared up while it wrote its lists. Run the job again.');
  }
  if (written.status === 'rejected') throw written.reason;
  return written.value;
}
