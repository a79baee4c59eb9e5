// The Plan step: the first round, each later one, and how long to wait between them.
import { condition, continueAsNew, sleep, uuid4, workflowInfo } from '@temporalio/workflow';
import type { CopyResult } from '../../inventory/steps/copy.js';
import { stopIfCancelled } from '../job/context.js';
import { plainFailure } from '../job/outcome.js';
import type { InventoryInput } from '../job/protocol.js';
import type { Carried, Context, Plan } from './context.js';
import { chooseBackOff, isDisordered } from './scheduling.js';

/** Past this many events, the next round begins a new history. A round adds up to about 4,000. */
const HISTORY_EVENTS = 2000;

export function planBucket(context: Context, reason: 'unread' | 'disordered' = 'unread'): Promise<Plan> {
  const { input, name, progress, update, activities } = context;
  if (input.refusal) throw plainFailure(input.refusal);
  update({ state: 'Plan', objects: 0, groups: 0, files: 0, paceFrom: undefined });
  const job = { ...input.job, rowsPerSecond: progress.rowsPerSecond };
  const startedAt = input.scheduledAt ?? progress.startedAt;
  return activities.planJob({ ...name, job, startedAt, askedAt: Date.now(), reason });
}

/** Plans the round after one that did not cover the whole bucket. */
export async function planWhatIsLeft(context: Context, last: Plan, results: CopyResult[]): Promise<Plan> {
  const { input, name, progress, activities } = context;
  if (isDisordered(results)) {
    // Planning clears up after the reads that are void.
    name.runId = uuid4();
    return planBucket(context, 'disordered');
  }
  await backOff(context, results);
  await condition(() => !progress.paused);
  const run = { ...last.run, job: { ...last.run.job, rowsPerSecond: progress.rowsPerSecond } };
  const receipts = results.map(({ receipt }) => receipt);
  const plan = { run, round: await activities.planRound({ run, round: last.round, receipts }) };
  stopIfCancelled();
  if (workflowInfo().historyLength > HISTORY_EVENTS) {
    const carried: Carried = { name, progress, plan, stalledSeconds: context.stalledSeconds };
    await continueAsNew<(input: InventoryInput, carried: Carried) => Promise<unknown>>(input, carried);
  }
  return plan;
}

async function backOff(context: Context, results: CopyResult[]): Promise<void> {
  const { giveUp, stalledSeconds, wait } = chooseBackOff(
    results,
    context.stalledSeconds,
    context.input.waitSeconds,
  );
  if (giveUp) throw plainFailure(giveUp);
  context.stalledSeconds = stalledSeconds;
  if (!wait) return;
  // Waiting here, and not in an activity, leaves the workers to other shards.
  context.update({ waitingFor: wait.what });
  await sleep(Math.ceil(wait.seconds * 1000), { summary: `Wait for ${wait.what}` });
  context.update({ waitingFor: undefined });
}
