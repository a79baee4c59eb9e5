import { CancellationScope, sleep, TemporalFailure, uuid4, workflowInfo } from '@temporalio/workflow';
import type { ReconcileActivities } from '../../activities/reconcile.js';
import type { RunName } from '../../inventory/job/run.js';
import { totalsOf } from '../../inventory/job/summary.js';
import type { ReconcileJob } from '../../reconcile/job/job.js';
import type { Reconciled, ReconcileRun } from '../../reconcile/job/run.js';
import type { Joined } from '../../reconcile/steps/join.js';
import { activitiesOn } from '../job/activities.js';
import { type JobContext, stopIfCancelled } from '../job/context.js';
import { beforeDeadline, endAs, endAsThrown, plainFailure } from '../job/outcome.js';
import { trackProgress } from '../job/progress.js';
import { type JobInput, jobKeyOf, newProgress, type ScheduledInput } from '../job/protocol.js';
import { runScheduled } from '../job/schedule.js';
import { createTaskGroup } from '../job/task-group.js';
import { runInventory, unlessPaused } from './steering.js';

/** Each is a query of the primary and some dozens of requests to the store. */
const BATCHES_AT_ONCE = 2;

interface Context extends JobContext {
  input: JobInput<ReconcileJob>;
  name: RunName;
  /** The activities on a task queue, under a label in the Temporal UI. */
  on(queue: keyof JobInput['queues'], label: string): ReconcileActivities;
}

/**
 * One run of a reconciliation:
 *
 *     Plan → List the bucket → Read the rows → Join → Ask again → Publish → Done
 */
export async function reconcile(input: JobInput<ReconcileJob>): Promise<Reconciled> {
  const context = createContext(input);
  const { update, on } = context;
  const clearUp = () => on('steps', 'Clear up').clearReconcile(context.name);
  try {
    const { run, summary } = await beforeDeadline(context, async () => {
      const run = await plan(context);
      const objects = await runInventory(context, 'List', run.inventories.objects);
      const rows = await runInventory(context, 'Read', run.inventories.rows);
      const readAt = Date.now();
      update({ state: 'Join', objects: objects.objects });
      const joined = await on('transfer', 'Join').joinSides({ run, reports: { objects, rows } });
      const receipts = await askAgain(context, run, joined, readAt);
      update({ state: 'Publish', objects: objects.objects, estimatedObjects: 0 });
      const summary = await on('transfer', 'Write the lists').writeLists({
        run,
        objects: objects.objects,
        joined,
        receipts,
      });
      stopIfCancelled();
      return { run, summary };
    });
    await CancellationScope.nonCancellable(() => on('steps', 'Write the summary').writeSummary(run, summary));
    await endAs(context, { state: 'Done', reconciled: totalsOf(summary) }, clearUp);
    return summary;
  } catch (error) {
    throw error instanceof TemporalFailure ? await endAsThrown(context, error, clearUp) : error;
  }
}

/** What the schedule of a configuration with `Reconcile` starts. */
export function scheduledReconcile(scheduled: ScheduledInput): Promise<Reconciled> {
  return runScheduled(reconcile, scheduled);
}

function createContext(input: JobInput<ReconcileJob>): Context {
  const progress = { ...newProgress(input.job, Date.now()), scheduled: input.scheduledAt !== undefined };
  return {
    input,
    name: { jobKey: jobKeyOf(workflowInfo().workflowId), runId: uuid4() },
    progress,
    update: trackProgress(input, progress),
    on: (queue, label) => activitiesOn(input, input.queues[queue], label),
  };
}

function plan({ input, name, progress, update, on }: Context): Promise<ReconcileRun> {
  if (input.refusal) throw plainFailure(input.refusal);
  update({ state: 'Plan' });
  return on('steps', 'Check both sides').planReconcile({
    ...name,
    job: input.job,
    startedAt: progress.startedAt,
  });
}

/** Returns the batches' receipts, in order. `readAt` is when the rows had been read. */
async function askAgain(
  context: Context,
  run: ReconcileRun,
  joined: Joined,
  readAt: number,
): Promise<string[]> {
  const { progress, update, on } = context;
  const { key, separator, batches, candidates } = joined;
  if (batches === 0) return [];
  update({ state: 'Ask', objects: 0, estimatedObjects: candidates });

  // An upload that was half done when its side was read must have had time to finish.
  // There is always a timer, so that a replay which sees another time takes the same steps.
  const waitMs = Math.max(1, readAt + joined.waitMs - Date.now());
  await sleep(Math.ceil(waitMs), { summary: 'Let writes finish' });

  const receipts: string[] = [];
  const tasks = createTaskGroup();
  let next = 0;
  async function askInTurn(): Promise<void> {
    while (next < batches && !tasks.hasFailed()) {
      stopIfCancelled();
      const index = next++;
      const { receipt, keys } = await unlessPaused(progress, () =>
        on('copy', `Ask again (batch ${index + 1} of ${batches})`).askAgain({
          run,
          joined: { key, separator },
          index,
        }),
      );
      receipts[index] = receipt;
      update({ objects: progress.objects + keys });
    }
  }
  await tasks.run(async () => {
    for (let lane = 0; lane < BATCHES_AT_ONCE; lane++) tasks.add(askInTurn());
  });
  return receipts;
}
