import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Field, type FieldName, fieldsNamed } from '../../report-format/fields.js';
import type { Storage } from '../../storage/storage.js';
import { groupFiles } from '../formats/write-files.js';
import { reuseEarlierFiles } from '../incremental/reuse.js';
import type { Run } from '../job/run.js';
import type { Group, Remainder, Source } from '../job/source.js';
import { attemptKey, putJson, type Receipt } from '../job/staging.js';
import { type RowBatch, rowBatches } from '../rows/batches.js';
import { getGroups, type Round } from './plan.js';

export interface CopyRequest {
  run: Run;
  round: Pick<Round, 'key' | 'number'>;
  index: number;
  /** This group's share of the job's limit. */
  rowsPerSecond?: number;
}

/** What the workflow learns of a Receipt. */
export interface CopyResult {
  receipt: string;
  objects: number;
  files: number;
  /** The size of those files. */
  bytes: number;
  /** Whether any of the group was covered. */
  advanced: boolean;
  /** What is left of it, if anything. */
  left?: { reason: Remainder['reason']; example: string };
}

export interface CopyControls {
  signal: AbortSignal;
  onRows(rows: number): void;
}

/** Large enough to make each hand-over between streams and threads cheap, and small enough to stay in the cache. */
const BATCH_BYTES = 512 * 1024;

/** Reads one group into data files in staging. */
export async function copyGroup(
  staging: Storage,
  source: Source,
  { run, round, index, rowsPerSecond = Infinity }: CopyRequest,
  controls: CopyControls,
): Promise<CopyResult> {
  const group = (await getGroups(staging, round.key))[index] as Group;
  const attempt = attemptKey(run, `group-${round.number}-${index}`);
  const stop = new AbortController();
  const signal = AbortSignal.any([controls.signal, stop.signal]);
  const output = await groupFiles(staging, run, { attempt, group: `${round.number}/${index}` }, signal);

  const fields = rowFields(run);
  // Small files and low rates need small batches to come out near their limit.
  const batchBytes = Math.min(BATCH_BYTES, run.job.fileBytes / 8, rowsPerSecond * 10);
  const sizeColumn = fields.findIndex(({ name }) => name === 'Size');
  const timeColumn = fields.findIndex(({ name }) => name === 'LastModifiedDate');
  // Its errors reach both sides, but can come when neither is listening.
  const batches = rowBatches(batchBytes, sizeColumn).on('error', () => {});
  const reuse = await reuseEarlierFiles(staging, run, group, output, { batchBytes, sizeColumn, timeColumn });

  // Whichever of the two sides fails first stops the other, and its error is the one that counts.
  const stopBoth = (error: Error): void => {
    stop.abort(error);
    batches.destroy(error);
  };
  const halt = (error: Error): never => {
    stopBoth(error);
    throw signal.reason;
  };
  const write = async (bytes: Buffer): Promise<void> => {
    signal.throwIfAborted();
    if (!batches.write(bytes)) await once(batches, 'drain', { signal });
  };
  // Left to destroy the stream, a failing writer would make the source fail first, and take the blame.
  const rows = paced(batches.iterator({ destroyOnReturn: false }), rowsPerSecond, { ...controls, signal });
  const writing = (reuse ?? output).write(rows).catch(halt);
  const notWanted = new Error('The rows are not wanted.');
  const reading = source
    .read({
      job: run.job,
      facts: run.facts,
      group,
      fields,
      cells: reuse?.cells,
      rowsPerSecond,
      batchBytes,
      write,
      signal,
    })
    .then((result) => {
      if (result.covered.length > 0) batches.end();
      else stopBoth(notWanted);
      return result;
    }, halt);
  const [read] = await Promise.allSettled([reading, writing]);

  const advanced = read.status === 'fulfilled' && read.value.covered.length > 0;
  if (!advanced || signal.aborted) await staging.remove(await staging.list(attempt));
  controls.signal.throwIfAborted();
  if (read.status === 'rejected' || (signal.aborted && signal.reason !== notWanted)) throw signal.reason;

  const receipt: Receipt = {
    index,
    ...read.value,
    readUntil: Date.now(),
    files: advanced ? output.files : [],
  };
  await putJson(staging, `${attempt}.receipt`, receipt);
  const { reason, regions } = receipt.remainder;
  return {
    receipt: `${attempt}.receipt`,
    objects: receipt.files.reduce((sum, file) => sum + file.rows, 0),
    files: receipt.files.length,
    bytes: receipt.files.reduce((sum, file) => sum + file.size, 0),
    advanced,
    left: regions[0] && {
      reason,
      example: `hashes ${regions[0].hashes[0]?.join(' to ')} on shard ${group.shard}`,
    },
  };
}

/**
 * The report's columns but for Bucket, then what they lack of Size, since the job totals the bytes, and of the time
 * by which an incremental run sorts its rows.
 */
function rowFields({ job, fields, facts }: Run): Field[] {
  const needed: FieldName[] = job.incremental ? ['Size', 'LastModifiedDate'] : ['Size'];
  const added = needed.filter((name) => !fields.includes(name) && facts.fields.includes(name));
  return [...fieldsNamed(fields).slice(1), ...fieldsNamed(added)];
}

/** Counts rows and holds them to a rate. The source feels that as back-pressure. */
async function* paced(
  batches: AsyncIterable<RowBatch>,
  rowsPerSecond: number,
  { signal, onRows }: CopyControls,
): AsyncIterable<RowBatch> {
  let began: number | undefined;
  let rows = 0;
  for await (const batch of batches) {
    began ??= performance.now();
    yield batch;
    rows += batch.rows;
    onRows(rows);
    const ahead = began + (rows / rowsPerSecond) * 1000 - performance.now();
    if (ahead > 0) await sleep(ahead, undefined, { signal });
  }
}
