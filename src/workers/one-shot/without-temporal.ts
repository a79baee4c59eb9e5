// A job's steps, run straight through in this process. This is for a report that is thrown away at once: there is
// nothing to resume, so it need not wait for a Temporal server to be installed and started.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { messageOf, PermanentError } from '../../base/errors.js';
import { jobId } from '../../inventory/job/build.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import type { Run } from '../../inventory/job/run.js';
import type { Source } from '../../inventory/job/source.js';
import { type CopyRequest, type CopyResult, copyGroup } from '../../inventory/steps/copy.js';
import { writeManifest } from '../../inventory/steps/manifest.js';
import { planJob, planRound, type Round } from '../../inventory/steps/plan.js';
import { publishReport } from '../../inventory/steps/publish.js';
import { transferGroups } from '../../inventory/steps/transfer.js';
import type { Storage } from '../../storage/storage.js';
import {
  chooseBackOff,
  coversTheRest,
  isDisordered,
  queueGroups,
} from '../../workflows/inventory/scheduling.js';
import { jobKeyOf, retryPolicy } from '../../workflows/job/protocol.js';

export interface DirectJob {
  job: Job;
  source: Source;
  staging: Storage;
  /** About how long to wait for a server that is down, or a chunk that no shard holds. */
  waitSeconds: number;
  signal: AbortSignal;
  onProgress(progress: DirectProgress): void;
}

export interface DirectProgress {
  objects: number;
  /** 0 if the source cannot tell. */
  estimatedObjects: number;
  waitingFor?: string;
}

interface Running extends DirectJob {
  progress: DirectProgress;
}

interface Plan {
  run: Run;
  round: Round;
}

/** However it ends, nothing is still being written. The caller removes staging and the destination. */
export async function runWithoutTemporal(direct: DirectJob): Promise<JobResult> {
  const { source, staging, waitSeconds, signal } = direct;
  const running: Running = { ...direct, progress: { objects: 0, estimatedObjects: 0 } };
  let plan = await planBucket(running, 'unread');
  for (let stalled = 0; ; ) {
    const results = await readRound(running, plan);
    const outcome = { ...plan, receipts: results.map(({ receipt }) => receipt) };
    if (coversTheRest(plan.round, results)) {
      const { result, md5 } = await writeManifest(staging, outcome);
      await publishReport(plan.run, md5);
      return result;
    }
    if (isDisordered(results)) {
      plan = await planBucket(running, 'disordered');
      continue;
    }
    const { giveUp, stalledSeconds, wait } = chooseBackOff(results, stalled, waitSeconds);
    if (giveUp) throw new PermanentError(giveUp);
    stalled = stalledSeconds;
    if (wait) {
      update(running, { waitingFor: wait.what });
      await sleep(wait.seconds * 1000, undefined, { signal });
    }
    plan = { ...plan, round: await withRetries(running, () => planRound(staging, source, outcome)) };
  }
}

function planBucket(running: Running, reason: 'unread' | 'disordered'): Promise<Plan> {
  const { job, source, staging } = running;
  update(running, { objects: 0 });
  const request = { jobKey: jobKeyOf(jobId(job)), runId: randomUUID(), job, startedAt: Date.now(), reason };
  return withRetries(running, () => planJob(staging, source, request));
}

/** The first reader that fails stops the others. */
async function readRound(running: Running, plan: Plan): Promise<CopyResult[]> {
  const { job, progress } = running;
  const { run, round } = plan;
  update(running, { estimatedObjects: round.rows && progress.objects + round.rows });
  const queue = queueGroups(round.shards, job.concurrency, run.facts.readersPerShard ?? Infinity);
  const rowsPerSecond = job.rowsPerSecond && job.rowsPerSecond / queue.readers;
  const stop = new AbortController();
  const signal = AbortSignal.any([running.signal, stop.signal]);
  const results: CopyResult[] = [];
  async function reader(): Promise<void> {
    for (let group = queue.take(); group; group = queue.take()) {
      results.push(await readGroup({ ...running, signal }, { ...plan, index: group.index, rowsPerSecond }));
      queue.finish(group);
    }
  }
  await Promise.all(
    Array.from({ length: queue.readers }, () => reader().catch((error) => stop.abort(error))),
  );
  signal.throwIfAborted();
  return results;
}

async function readGroup(running: Running, request: CopyRequest): Promise<CopyResult> {
  const { source, staging, signal, progress } = running;
  let counted = 0;
  const onRows = (rows: number): void => {
    update(running, { objects: progress.objects + rows - counted });
    counted = rows;
  };
  const result = await withRetries(running, () => copyGroup(staging, source, request, { signal, onRows }));
  onRows(result.objects);
  await transferGroups(staging, { run: request.run, receipts: [result.receipt] }, signal);
  return result;
}

function withRetries<T>(running: Running, step: () => Promise<T>): Promise<T> {
  const { initialInterval, maximumInterval, maximumAttempts } = retryPolicy(running.waitSeconds);
  return pRetry(step, {
    minTimeout: initialInterval,
    maxTimeout: maximumInterval,
    retries: maximumAttempts - 1,
    signal: running.signal,
    shouldRetry({ error }) {
      if (error instanceof PermanentError || running.signal.aborted) return false;
      update(running, { waitingFor: `another try: ${messageOf(error)}` });
      return true;
    },
  });
}

/** Any news ends a wait. */
function update({ progress, onProgress }: Running, changes: Partial<DirectProgress>): void {
  onProgress(Object.assign(progress, { waitingFor: undefined }, changes));
}
