// The Plan step: the first round, each later one, and how long to wait between them.
import { condition, continueAsNew, sleep, uuid4, workflowInfo } from '@temporalio/workflow';
import type { CopyResult } from '../../inventory/steps/copy.js';
import { type Carried, type Context, type Plan, stopIfCancelled } from './context.js';
import { plainFailure } from './outcome.js';
import type { InventoryInput } from './protocol.js';

/** Past this many events, the next round begins a new history. A round adds up to about 4,000. */
const HISTORY_EVENTS = 2000;
const BUSY_SHARD_SECONDS = 3;
const LONGEST_CHUNK_WAIT_SECONDS = 15;
const MOST_FRUITLESS_CUTS = 4;

export function planBucket(context: Context, reason: 'unread' | 'disordered' = 'unread'): Promise<Plan> {
  const { input, name, progress, update, activities } = context;
  if (input.refusal) throw plainFailure(input.refusal);
  update({ state: 'Plan', objects: 0, groups: 0, files: 0, paceFrom: undefined });
  const job = { ...input.job, rowsPerSecond: progress.rowsPerSecond };
  return activities.planJob({ ...name, job, startedAt: input.scheduledAt ?? progress.startedAt, reason });
}

/** Plans the round after one that did not cover the whole bucket. */
export async function planWhatIsLeft(context: Context, last: Plan, results: CopyResult[]): Promise<Plan> {
  const { input, name, progress, activities } = context;
  if (results.some(({ left }) => left?.reason === 'disordered')) {
    // A store that lists out of order makes all earlier reads void. Planning clears up after them.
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

/** Chooses by why the round left something unread. */
async function backOff(context: Context, results: CopyResult[]): Promise<void> {
  const stuck = results.find(({ left }) => left && left.reason !== 'unread')?.left;
  const advanced = results.some(({ advanced }) => advanced);
  if (advanced || !stuck) context.stalledSeconds = 0;

  if (stuck?.reason === 'overran') countFruitlessCut(context, stuck.example);
  else if (stuck) await waitForChunk(context, stuck.example);
  else if (results.length > 0 && !advanced) await waitForReaderSlot(context);
}

/** A group that overran its transaction is cut smaller at once, but only a few times in a row. */
function countFruitlessCut(context: Context, example: string): void {
  giveUpIfStalled(
    context,
    `${example}: even a small part does not fit one transaction. Raise the source's transactionSeconds, or add an index.`,
  );
  context.stalledSeconds += context.input.waitSeconds / MOST_FRUITLESS_CUTS;
}

/** A chunk that is moving gets twice as long each time. */
function waitForChunk(context: Context, example: string): Promise<void> {
  giveUpIfStalled(
    context,
    `${example}: the chunk map puts them there, but the shard lacks them or marks them as moving. Finish or undo the move.`,
  );
  const seconds = Math.min(LONGEST_CHUNK_WAIT_SECONDS, Math.max(0.25, context.stalledSeconds));
  context.stalledSeconds += seconds;
  return waitFor(context, `a chunk to settle (${example})`, seconds);
}

/** Other jobs have all the readers. Waiting here, and not in an activity, leaves the workers to other shards. */
function waitForReaderSlot(context: Context): Promise<void> {
  return waitFor(context, 'a shard to admit another reader', BUSY_SHARD_SECONDS * (0.1 + Math.random()));
}

function giveUpIfStalled({ stalledSeconds, input }: Context, explanation: string): void {
  if (stalledSeconds >= input.waitSeconds) throw plainFailure(`Gave up on ${explanation}`);
}

async function waitFor({ update }: Context, what: string, seconds: number): Promise<void> {
  update({ waitingFor: what });
  await sleep(Math.ceil(seconds * 1000), { summary: `Wait for ${what}` });
  update({ waitingFor: undefined });
}
