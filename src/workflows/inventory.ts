import {
  ApplicationFailure,
  CancellationScope,
  ContinueAsNew,
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  isCancellation,
  setCurrentDetails,
  setHandler,
  sleep,
  TemporalFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { CopyResult } from '../inventory/copy.js';
import type { JobResult } from '../inventory/job.js';
import type { JobState } from '../inventory/job-summary.js';
import type { Round, RoundOutcome } from '../inventory/plan.js';
import type { Run, RunName } from '../inventory/run.js';
import {
  type InventoryInput,
  type JobProgress,
  PAUSE_SIGNAL,
  PROGRESS_QUERY,
  RESUME_SIGNAL,
  THROTTLE_SIGNAL,
} from './inventory-protocol.js';
import { copyRound } from './inventory-round.js';
import { inventorySteps } from './inventory-steps.js';

/** Past this many events, the next round begins a new history. A round adds up to about 3,600. */
const HISTORY_EVENTS = 2000;
const LONGEST_BACK_OFF_SECONDS = 15;
const MOST_FRUITLESS_CUTS = 4;
const NEVER_HELD =
  'the chunk map puts them there, but the shard lacks them or marks them as moving. Finish or undo the move.';
const NEVER_FITS =
  "even a small part does not fit one transaction. Raise the source's transactionSeconds, or add an index.";

/** All that a job carries from one history into the next. */
interface Carried {
  name: RunName;
  progress: JobProgress;
  plan?: { run: Run; round: Round };
  /** How long the job has waited since it last covered anything. */
  stalledSeconds: number;
}

/**
 * One inventory job:
 *
 *     Plan → Copy → Transfer → Manifest → Done
 *                      └── over quota ──→ FailedOnQuota
 */
export async function inventory(input: InventoryInput, carried: Carried = begin(input)): Promise<JobResult> {
  const { name, progress } = carried;
  const steps = inventorySteps(input);
  const show = handleMessages(progress);
  const enter = (state: JobState): void => {
    progress.state = state;
    show();
  };
  let published = false;

  try {
    const outcome = await copyBucket();
    enter('Manifest');
    const { result, md5 } = await steps('steps', 'Write the manifest').writeManifest(outcome);
    // The point of no return: from here a reader may see the checksum, so no data file is ever removed.
    published = true;
    await CancellationScope.nonCancellable(() =>
      steps('steps', 'Write the checksum').publishReport(outcome.run, md5),
    );
    await clear();
    enter('Done');
    return result;
  } catch (error) {
    if (error instanceof ContinueAsNew || !(error instanceof TemporalFailure)) throw error;
    const failure = inPlainWords(error);
    enter(isCancellation(error) ? 'Cancelled' : failure.type === 'QuotaError' ? 'FailedOnQuota' : 'Failed');
    await clear();
    throw isCancellation(error) ? error : failure;
  }

  /** Reads round after round until the groups have covered everything. */
  async function copyBucket(): Promise<RoundOutcome> {
    let { run, round } = carried.plan ?? (await plan('unread'));
    for (;;) {
      await condition(() => !progress.paused);
      progress.estimatedObjects = round.rows && progress.objects + round.rows;
      enter('Copy');
      const results = await copyRound({ steps, run, round, progress, onChange: show });
      if (results.some(({ left }) => left?.reason === 'disordered')) {
        ({ run, round } = await startOver());
        continue;
      }
      const receipts = results.map(({ receipt }) => receipt);
      const unfinished =
        round.more || results.length < round.shards.length || results.some(({ left }) => left);
      if (!unfinished) return { run, round, receipts };

      enter('Copy');
      await backOff(results);
      await condition(() => !progress.paused);
      run = { ...run, job: { ...run.job, rowsPerSecond: progress.rowsPerSecond } };
      round = await steps('steps', 'Plan what is left').planRound({ run, round, receipts });
      if (workflowInfo().historyLength > HISTORY_EVENTS) {
        await continueAsNew<typeof inventory>(input, { ...carried, plan: { run, round } });
      }
    }
  }

  function plan(reason: 'unread' | 'disordered'): Promise<{ run: Run; round: Round }> {
    enter('Plan');
    const job = { ...input.job, rowsPerSecond: progress.rowsPerSecond };
    const startedAt = input.scheduledAt ?? progress.startedAt;
    return steps('steps', 'Check and plan the job').planJob({ ...name, job, startedAt, reason });
  }

  /** A store that lists out of order makes all earlier reads void. Planning clears up after them. */
  function startOver(): Promise<{ run: Run; round: Round }> {
    name.runId = uuid4();
    Object.assign(progress, { objects: 0, groups: 0, files: 0 });
    return plan('disordered');
  }

  /** Gives moving chunks time to settle, and gives up on what can never be read. */
  async function backOff(results: CopyResult[]): Promise<void> {
    const stuck = results.find(({ left }) => left && left.reason !== 'unread')?.left;
    if (!stuck || results.some(({ advanced }) => advanced)) carried.stalledSeconds = 0;
    if (!stuck) return;
    const overran = stuck.reason === 'overran';
    if (carried.stalledSeconds >= input.waitSeconds) {
      throw ApplicationFailure.nonRetryable(
        `Gave up on ${stuck.example}: ${overran ? NEVER_FITS : NEVER_HELD}`,
      );
    }
    if (overran) {
      carried.stalledSeconds += input.waitSeconds / MOST_FRUITLESS_CUTS;
      return;
    }
    const seconds = Math.min(LONGEST_BACK_OFF_SECONDS, Math.max(0.25, carried.stalledSeconds));
    carried.stalledSeconds += seconds;
    progress.waitingFor = `a chunk to settle (${stuck.example})`;
    show();
    await sleep(seconds * 1000, { summary: 'Wait for chunks to settle' });
    progress.waitingFor = undefined;
  }

  /** If this fails, the job's outcome stands, and the next run clears up. */
  async function clear(): Promise<void> {
    await CancellationScope.nonCancellable(() => steps('steps', 'Clear up').clearRun(name, published)).catch(
      () => {},
    );
  }
}

function begin({ job }: InventoryInput): Carried {
  const jobKey = workflowInfo().workflowId.split('/').at(-1) as string;
  const counts = { objects: 0, groups: 0, files: 0, estimatedObjects: 0 };
  return {
    name: { jobKey, runId: uuid4() },
    progress: {
      state: 'Plan',
      paused: false,
      rowsPerSecond: job.rowsPerSecond,
      startedAt: Date.now(),
      ...counts,
    },
    stalledSeconds: 0,
  };
}

/** Lets clients see and steer the job. Returns a function that shows its progress in the Temporal UI. */
function handleMessages(progress: JobProgress): () => void {
  const show = (): void => {
    const waiting = progress.paused
      ? ', paused'
      : progress.waitingFor
        ? `, waiting for ${progress.waitingFor}`
        : '';
    const { state, objects, files, groups } = progress;
    setCurrentDetails(`**${state}**${waiting}: ${objects} objects in ${files} files from ${groups} groups`);
  };
  const change = (changes: Partial<JobProgress>): void => {
    Object.assign(progress, changes);
    show();
  };
  setHandler(defineQuery<JobProgress>(PROGRESS_QUERY), () => progress);
  setHandler(defineSignal(PAUSE_SIGNAL), () => change({ paused: true }));
  setHandler(defineSignal(RESUME_SIGNAL), () => change({ paused: false }));
  setHandler(defineSignal<[number | null]>(THROTTLE_SIGNAL), (limit) =>
    change({ rowsPerSecond: limit || undefined }),
  );
  return show;
}

/** The failure at the bottom of Temporal's wrappers, which is the one that names the cause. */
function inPlainWords(error: Error): ApplicationFailure {
  if (error.cause instanceof Error) return inPlainWords(error.cause);
  const lasting = error instanceof ApplicationFailure && error.nonRetryable;
  const message = lasting
    ? error.message
    : `Gave up after many attempts. The last failed with: ${error.message}`;
  const failure = ApplicationFailure.nonRetryable(message, lasting ? error.type : 'Error');
  failure.stack = '';
  return failure;
}
