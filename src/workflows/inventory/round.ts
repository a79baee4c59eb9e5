import { CancellationScope, condition } from '@temporalio/workflow';
import type { Run } from '../../inventory/job/run.js';
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { Round } from '../../inventory/steps/plan.js';
import type { Update } from './progress.js';
import type { JobProgress } from './protocol.js';
import type { Steps } from './steps.js';

/** The groups of a job with fewer objects than this go ahead of those of larger jobs. */
const SMALL_JOB_OBJECTS = 1_000_000;

/** Small groups wait for each other, until they fill a file or are this many, and then share a transfer. */
const MOST_GROUPS_A_TRANSFER = 32;

export interface RoundContext {
  steps: Steps;
  run: Run;
  round: Round;
  progress: JobProgress;
  update: Update;
  /** How many of a shard's readers to leave to other jobs, if it allows that many more than one. */
  spareReaders: number;
}

/**
 * Copies and transfers a round's groups, a few at a time, and returns the results of those that were read.
 * A pause or a new limit stops the copies that are running and ends the round early.
 */
export async function copyRound({
  steps,
  run,
  round,
  progress,
  update,
  spareReaders,
}: RoundContext): Promise<CopyResult[]> {
  const waiting = round.shards.map((shard, index) => ({ shard, index }));
  const readers = new Map<number, number>();
  const perShard = Math.max(1, (run.facts.readersPerShard ?? Infinity) - spareReaders);
  const laneCount = Math.min(run.job.concurrency, waiting.length, new Set(round.shards).size * perShard);
  const rowsPerSecond = run.job.rowsPerSecond && run.job.rowsPerSecond / laneCount;
  const small = Math.max(progress.objects, progress.estimatedObjects) < SMALL_JOB_OBJECTS;
  const results: CopyResult[] = [];
  const undelivered: CopyResult[] = [];
  const copies = new Set<CancellationScope>();
  let stopped = false;
  /** Once so, it stays so: a quick resume begins a new round, which the next pause can stop in turn. */
  const interrupted = (): boolean => {
    stopped ||= progress.paused || progress.rowsPerSecond !== run.job.rowsPerSecond;
    return stopped;
  };
  const readersOn = (shard: number): number => readers.get(shard) ?? 0;

  /** From the shard with the fewest of our readers, so that a slow one ties up no more than its share. */
  function nextGroup(): (typeof waiting)[number] | undefined {
    const fewest = Math.min(...waiting.map(({ shard }) => readersOn(shard)));
    const position = waiting.findIndex(({ shard }) => readersOn(shard) === fewest);
    return fewest < perShard && !interrupted() ? waiting.splice(position, 1)[0] : undefined;
  }

  async function copy(shard: number, index: number): Promise<CopyResult | undefined> {
    const scope = new CancellationScope();
    const label = `Copy group ${index + 1} of ${round.shards.length} (round ${round.number}) from shard ${shard}`;
    const request = { run, round: { key: round.key, number: round.number }, index, rowsPerSecond };
    copies.add(scope);
    readers.set(shard, readersOn(shard) + 1);
    try {
      return await scope.run(() => steps('copy', label, small).copyGroup(request));
    } catch (error) {
      // An attempt that fails once it has been told to stop is not retried, and is no failure of the job.
      if (scope.consideredCancelled && !CancellationScope.current().consideredCancelled) return undefined;
      throw error;
    } finally {
      copies.delete(scope);
      readers.set(shard, readersOn(shard) - 1);
    }
  }

  async function deliver(groups: CopyResult[]): Promise<void> {
    const [first, ...others] = groups.map(({ receipt }) => receipt);
    if (!first) return;
    const label = `Transfer ${groups.length} ${others.length > 0 ? 'groups' : 'group'} (round ${round.number})`;
    await steps('transfer', label, small).transferGroups({ run, receipts: [first, ...others] });
  }

  /** Reads one group while the one before is delivered, so that staging holds at most two of its large groups. */
  async function lane(): Promise<void> {
    let transfer: Promise<void> | undefined;
    for (let group = nextGroup(); group && !failure; group = nextGroup()) {
      const result = await copy(group.shard, group.index);
      if (!result) continue;
      results.push(result);
      update({
        objects: progress.objects + result.objects,
        files: progress.files + result.files,
        groups: progress.groups + Number(result.advanced),
        state: isComplete(round, results) ? 'Transfer' : 'Copy',
      });
      if (result.files > 0) undelivered.push(result);
      const bytes = undelivered.reduce((sum, each) => sum + each.bytes, 0);
      if (bytes < run.job.fileBytes && undelivered.length < MOST_GROUPS_A_TRANSFER) continue;
      const groups = undelivered.splice(0);
      await transfer;
      transfer = track(deliver(groups));
    }
    await transfer;
  }

  const scope = new CancellationScope();
  const tasks: Promise<void>[] = [];
  let failure: { error: unknown } | undefined;
  /** The first failure cancels all other work, and is thrown once that has stopped. */
  function track(task: Promise<void>): Promise<void> {
    const tracked = task.catch((error: unknown) => {
      failure ??= { error };
      scope.cancel();
    });
    tasks.push(tracked);
    return tracked;
  }

  await scope.run(async () => {
    let ended = false;
    const lanes = Array.from({ length: laneCount }, () => track(lane()));
    track(
      condition(() => ended || interrupted()).then(() => {
        for (const running of copies) running.cancel();
      }),
    );
    await Promise.all(lanes);
    ended = true;
    if (!failure) track(deliver(undelivered));
    await Promise.all(tasks);
  });
  if (failure) throw failure.error;
  return results;
}

/** Whether these results leave nothing of the bucket to read. */
export function isComplete(round: Round, results: CopyResult[]): boolean {
  return !round.more && results.length === round.shards.length && !results.some(({ left }) => left);
}
