// The Copy and Transfer steps of one round.
import { CancellationScope, condition } from '@temporalio/workflow';
import type { CopyResult } from '../../inventory/steps/copy.js';
import { createTaskGroup, type TaskGroup } from '../job/task-group.js';
import type { Context, Plan } from './context.js';
import {
  coversTheRest,
  fillsATransfer,
  type GroupQueue,
  type QueuedGroup,
  queueGroups,
  totalBytes,
} from './scheduling.js';

/** A transfer of less than this should be brief. */
const FEW_BYTES = 16 * 1024 * 1024;

export interface Copied {
  /** Of the groups that were read. */
  results: CopyResult[];
  /** Those whose files are still in staging, because they were too few to fill a transfer. */
  undelivered: CopyResult[];
}

/** What the readers of a round share. */
interface Copying extends Copied {
  plan: Plan;
  queue: GroupQueue;
  tasks: TaskGroup;
  /** The copies that are running. */
  scopes: Set<CancellationScope>;
  interrupted: boolean;
}

/**
 * Copies a round's groups to staging, a few at a time, and transfers them as they fill files. A pause or a new
 * limit stops the copies that are running and ends the round early.
 */
export async function copyRound(context: Context, plan: Plan): Promise<Copied> {
  const { progress, update } = context;
  const { run, round } = plan;
  await condition(() => !progress.paused);
  update({
    state: 'Copy',
    owner: run.facts.owner,
    estimatedObjects: round.rows && progress.objects + round.rows,
    paceFrom: progress.paceFrom ?? { time: Date.now(), objects: progress.objects },
  });

  // A scheduled job never fills a shard alone, or a small job would have to wait for a large one's groups.
  const perShard = Math.max(1, (run.facts.readersPerShard ?? Infinity) - (progress.scheduled ? 1 : 0));
  // Under a limit of rows a second, even a small group takes long.
  const sizes = run.job.rowsPerSecond ? undefined : round.sizes;
  const queue = queueGroups(round.shards, run.job.concurrency, perShard, sizes);
  const tasks = createTaskGroup();
  const copying: Copying = {
    plan,
    queue,
    tasks,
    scopes: new Set(),
    interrupted: false,
    results: [],
    undelivered: [],
  };

  await tasks.run(async () => {
    let ended = false;
    const readers = Array.from({ length: queue.readers }, () => tasks.add(readGroups(context, copying)));
    tasks.add(
      condition(() => ended || isInterrupted(context, copying)).then(() => {
        for (const scope of copying.scopes) scope.cancel();
      }),
    );
    await Promise.all(readers);
    ended = true;
  });
  return copying;
}

/** Transfers what a round has left in staging. */
export function transferTheRest(context: Context, plan: Plan, groups: CopyResult[]): Promise<void> {
  return transferGroups(context, plan, groups, totalBytes(groups) < FEW_BYTES);
}

/** Moves the groups' files from staging to the destination, in one activity. */
async function transferGroups(
  context: Context,
  { run, round }: Plan,
  groups: CopyResult[],
  isBrief = false,
): Promise<void> {
  const [first, ...others] = groups.map(({ receipt }) => receipt);
  if (!first) return;
  const label = `Transfer ${groups.length} ${others.length > 0 ? 'groups' : 'group'} (round ${round.number})`;
  await context.activities.transferGroups(label, isBrief)({ run, receipts: [first, ...others] });
}

/** One reader. It copies a group while the one before is transferred, so staging holds at most two large ones. */
async function readGroups(context: Context, copying: Copying): Promise<void> {
  const { plan, queue, tasks, results, undelivered } = copying;
  const { progress, update } = context;
  let transfer: Promise<void> | undefined;
  while (!tasks.hasFailed() && !isInterrupted(context, copying)) {
    const group = queue.take();
    if (!group) break;
    for (const result of await copyGroups(context, copying, group)) {
      results.push(result);
      update({
        objects: progress.objects + result.objects,
        files: progress.files + result.files,
        groups: progress.groups + Number(result.advanced),
        state: coversTheRest(plan.round, results) ? 'Transfer' : 'Copy',
      });
      if (result.files > 0) undelivered.push(result);
    }
    if (!fillsATransfer(undelivered, plan.run.job.fileBytes)) continue;
    const groups = undelivered.splice(0);
    await transfer;
    transfer = tasks.add(transferGroups(context, plan, groups));
  }
  await transfer;
}

/** Copies a group and its followers. There are no results if that was interrupted. */
async function copyGroups(context: Context, copying: Copying, group: QueuedGroup): Promise<CopyResult[]> {
  const { queue, scopes } = copying;
  const scope = new CancellationScope();
  scopes.add(scope);
  try {
    if (group.followers) return await scope.run(() => copyInTurn(context, copying, group));
    return [await scope.run(() => copyAlone(context, copying, group))];
  } catch (error) {
    // An attempt that fails once it has been told to stop is not retried, and is no failure of the job.
    if (scope.consideredCancelled && !CancellationScope.current().consideredCancelled) return [];
    throw error;
  } finally {
    scopes.delete(scope);
    queue.finish(group);
  }
}

/** Not async: one more `await` would reorder the readers' commands, and earlier histories would not replay. */
function copyAlone(
  { activities }: Context,
  { plan: { run, round }, queue }: Copying,
  { index, shard }: QueuedGroup,
): Promise<CopyResult> {
  const label = `Copy group ${index + 1} of ${round.shards.length} (round ${round.number}) from shard ${shard}`;
  const rowsPerSecond = run.job.rowsPerSecond && run.job.rowsPerSecond / queue.readers;
  const { key, number } = round;
  return activities.copyGroup(label)({ run, round: { key, number }, index, rowsPerSecond });
}

async function copyInTurn(
  { activities }: Context,
  { plan: { run, round }, queue }: Copying,
  first: QueuedGroup,
): Promise<CopyResult[]> {
  const groups = [first, ...(first.followers ?? [])];
  const label = `Copy ${groups.length} small groups of ${round.shards.length} (round ${round.number})`;
  const { key, number } = round;
  const indexes = groups.map(({ index }) => index);
  const results = await activities.copyGroups(label)({ run, round: { key, number } }, indexes);
  for (const [at, group] of groups.entries()) if (!results[at]) queue.putBack(group);
  return results.filter((result) => result !== null);
}

/** Once so, it stays so: a quick resume begins a new round, which the next pause can stop in turn. */
function isInterrupted({ progress }: Context, copying: Copying): boolean {
  copying.interrupted ||= progress.paused || progress.rowsPerSecond !== copying.plan.run.job.rowsPerSecond;
  return copying.interrupted;
}
