import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Storage } from '../storage/storage.js';
import { type Field, fieldsNamed } from './fields.js';
import { loadFormat } from './formats/index.js';
import { getGroups, type Round } from './plan.js';
import { type RowBatch, rowBatches } from './row-batches.js';
import { dataKey, type Run } from './run.js';
import type { Group, Remainder, Source } from './sources/source.js';
import { attemptKey, putJson, type Receipt, type StagedFile } from './staging.js';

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
  /** Whether any of the group was covered. */
  advanced: boolean;
  /** What is left of it, if anything. */
  left?: { reason: Remainder['reason']; example: string };
}

export interface CopyControls {
  signal: AbortSignal;
  onRows(rows: number): void;
}

/** Large enough to make the cost of each hand-over between streams and threads negligible. */
const BATCH_BYTES = 256 * 1024;

/** Reads one group into data files in staging. */
export async function copyGroup(
  staging: Storage,
  source: Source,
  request: CopyRequest,
  controls: CopyControls,
): Promise<CopyResult> {
  const { run, round, index, rowsPerSecond } = request;
  const group = (await getGroups(staging, round.key))[index] as Group;
  const fields = rowFields(run);
  const batches = rowBatches(
    Math.min(BATCH_BYTES, run.job.fileBytes / 8, (rowsPerSecond ?? Infinity) * 10),
    fields.findIndex(({ name }) => name === 'Size'),
  );
  const attempt = attemptKey(run, `group-${round.number}-${index}`);
  const stop = new AbortController();
  const signal = AbortSignal.any([controls.signal, stop.signal]);
  const halt = (error: Error): never => {
    stop.abort(error);
    batches.destroy(error);
    throw signal.reason;
  };

  const writing = writeFiles(staging, attempt, request, batches, { ...controls, signal }).catch(halt);
  const write = (bytes: Buffer): Promise<void> => writeTo(batches, bytes, signal);
  const reading = source
    .read({ job: run.job, facts: run.facts, group, fields, write, signal })
    .then((result) => {
      if (result.covered.length > 0) batches.end();
      else batches.destroy(new Error('The rows are not wanted.'));
      return result;
    }, halt);
  const [read, written] = await Promise.allSettled([reading, writing]);

  const advanced = read.status === 'fulfilled' && read.value.covered.length > 0;
  if (!advanced || signal.aborted) await staging.remove(await staging.list(attempt));
  controls.signal.throwIfAborted();
  if (read.status === 'rejected' || (advanced && written.status === 'rejected')) throw signal.reason;

  const staged = written.status === 'fulfilled' ? written.value : { files: [], objectBytes: 0 };
  const receipt: Receipt = { index, ...read.value, ...staged };
  await putJson(staging, `${attempt}.receipt`, receipt);
  const { reason, regions } = receipt.remainder;
  return {
    receipt: `${attempt}.receipt`,
    objects: receipt.files.reduce((sum, file) => sum + file.rows, 0),
    files: receipt.files.length,
    advanced,
    left: regions[0] && {
      reason,
      example: `hashes ${regions[0].hashes[0]?.join(' to ')} on shard ${group.shard}`,
    },
  };
}

/** The report's columns but for Bucket, then Size if they lack it, since the job totals the bytes. */
function rowFields({ fields, facts }: Run): Field[] {
  const addSize = !fields.includes('Size') && facts.fields.includes('Size');
  return [...fieldsNamed(fields).slice(1), ...fieldsNamed(addSize ? ['Size'] : [])];
}

async function writeTo(stream: Writable, bytes: Buffer, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (!stream.write(bytes)) await once(stream, 'drain', { signal });
}

async function writeFiles(
  staging: Storage,
  attempt: string,
  { run, round, index, rowsPerSecond }: CopyRequest,
  input: AsyncIterable<RowBatch>,
  { signal, onRows }: CopyControls,
): Promise<{ files: StagedFile[]; objectBytes: number }> {
  const batches = input[Symbol.asyncIterator]();
  let next = await batches.next();
  const format = await loadFormat(run.job.format);
  const began = performance.now();
  const files: StagedFile[] = [];
  let objects = 0;
  let objectBytes = 0;

  while (!next.done) {
    const objectsBefore = objects;
    let size = 0;
    async function* batchesOfFile(): AsyncIterable<Buffer> {
      do {
        const batch: RowBatch = next.value;
        yield batch.bytes;
        objects += batch.rows;
        objectBytes += batch.objectBytes;
        onRows(objects);
        const ahead = rowsPerSecond ? began + (objects / rowsPerSecond) * 1000 - performance.now() : 0;
        if (ahead > 0) await sleep(ahead, undefined, { signal });
        next = await batches.next();
      } while (!next.done && size < run.job.fileBytes);
    }
    async function* bytesOfFile(): AsyncIterable<Buffer> {
      for await (const bytes of format.encode(run.job.bucket, fieldsNamed(run.fields), batchesOfFile())) {
        size += bytes.length;
        yield bytes;
      }
    }
    const stagedKey = `${attempt}.${files.length}${format.extension}`;
    const stored = await staging.put(stagedKey, bytesOfFile(), signal);
    const key = dataKey(run.runId, `${round.number}/${index}/${files.length}`, format.extension);
    files.push({ ...stored, stagedKey, key, rows: objects - objectsBefore });
  }
  return { files, objectBytes };
}
