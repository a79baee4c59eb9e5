import {
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  sleep,
  TemporalFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { JobResult } from '../../inventory/job/job.js';
import type { Run, RunName } from '../../inventory/job/run.js';
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { Round, RoundOutcome } from '../../inventory/steps/plan.js';
import { inPlainWords, plainFailure, reportOutcome } from './outcome.js';
import { trackProgress } from './progress.js';
import { type InventoryInput, type JobProgress, newProgress, summarizeJob } from './protocol.js';
import { copyRound, isComplete } from './round.js';
import { inventorySteps } from './steps.js';

/** Past this many events, the next round begins a new history. A round adds up to about 4,000. */
const HISTORY_EVENTS = 2000;
const LONGEST_BACK_OFF_SECONDS = 15;
const BUSY_SHARD_SECONDS = 3;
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
  const update = trackProgress(input, progress);
  // A scheduled job never fills a shard alone, or a small job would have to wait for a large one's groups.
  const spareReaders = progress.scheduled ? 1 : 0;
  let published = false;

  try {
    const { run, result, md5 } = await beforeDeadline(input, progress.startedAt, async () => {
      const outcome = await copyBucket();
      update({ state: 'Manifest' });
      const manifest = await steps('steps', 'Write the manifest').writeManifest(outcome);
      stopIfCancelled();
      return { ...outcome, ...manifest };
    });
    // The point of no return: from here a reader may see the checksum, so no data file is ever removed.
    published = true;
    await CancellationScope.nonCancellable(() =>
      steps('steps', 'Write the checksum').publishReport(run, md5),
    );
    await end({ state: 'Done', result });
    return result;
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    if (CancellationScope.current().consideredCancelled) {
      await end({ state: 'Cancelled' });
      throw new CancelledFailure('The job was cancelled.');
    }
    const failure = inPlainWords(error);
    await end({ state: failure.type === 'QuotaError' ? 'FailedOnQuota' : 'Failed', error: failure.message });
    throw failure;
  }

  /** Reads round after round until the groups have covered everything. */
  async function copyBucket(): Promise<RoundOutcome> {
    let { run, round } = carried.plan ?? (await plan('unread'));
    for (;;) {
      await condition(() => !progress.paused);
      update({
        state: 'Copy',
        owner: run.facts.owner,
        estimatedObjects: round.rows && progress.objects + round.rows,
        paceFrom: progress.paceFrom ?? { time: Date.now(), objects: progress.objects },
      });
      const results = await copyRound({ steps, run, round, progress, update, spareReaders });
      if (results.some(({ left }) => left?.reason === 'disordered')) {
        ({ run, round } = await startOver());
        continue;
      }
      const receipts = results.map(({ receipt }) => receipt);
      if (isComplete(round, results)) return { run, round, receipts };

      await backOff(results);
      await condition(() => !progress.paused);
      run = { ...run, job: { ...run.job, rowsPerSecond: progress.rowsPerSecond } };
      round = await steps('steps', 'Plan what is left').planRound({ run, round, receipts });
      stopIfCancelled();
      if (workflowInfo().historyLength > HISTORY_EVENTS) {
        await continueAsNew<typeof inventory>(input, { ...carried, plan: { run, round } });
      }
    }
  }

  function plan(reason: 'unread' | 'disordered'): Promise<{ run: Run; round: Round }> {
    update({ state: 'Plan', objects: 0, groups: 0, files: 0, paceFrom: undefined });
    const job = { ...input.job, rowsPerSecond: progress.rowsPerSecond };
    const startedAt = input.scheduledAt ?? progress.startedAt;
    return steps('steps', 'Check and plan the job').planJob({ ...name, job, startedAt, reason });
  }

  /** A store that lists out of order makes all earlier reads void. Planning clears up after them. */
  function startOver(): Promise<{ run: Run; round: Round }> {
    name.runId = uuid4();
    return plan('disordered');
  }

  /** Gives moving chunks time to settle, and gives up on what can never be read. */
  async function backOff(results: CopyResult[]): Promise<void> {
    const stuck = results.find(({ left }) => left && left.reason !== 'unread')?.left;
    if (!stuck || results.some(({ advanced }) => advanced)) carried.stalledSeconds = 0;
    if (!stuck) {
      // Waiting here, and not in an activity, leaves the workers to jobs on other shards.
      const turnedAway = results.length > 0 && !results.some(({ advanced }) => advanced);
      if (turnedAway)
        await waitFor('a shard to admit another reader', BUSY_SHARD_SECONDS * (0.1 + Math.random()));
      return;
    }
    const overran = stuck.reason === 'overran';
    if (carried.stalledSeconds >= input.waitSeconds) {
      throw plainFailure(`Gave up on ${stuck.example}: ${overran ? NEVER_FITS : NEVER_HELD}`);
    }
    if (overran) {
      carried.stalledSeconds += input.waitSeconds / MOST_FRUITLESS_CUTS;
      return;
    }
    const seconds = Math.min(LONGEST_BACK_OFF_SECONDS, Math.max(0.25, carried.stalledSeconds));
    carried.stalledSeconds += seconds;
    await waitFor(`a chunk to settle (${stuck.example})`, seconds);
  }

  async function waitFor(what: string, seconds: number): Promise<void> {
    update({ waitingFor: what });
    await sleep(Math.ceil(seconds * 1000), { summary: `Wait for ${what}` });
    update({ waitingFor: undefined });
  }

  /** If clearing up fails, the job's outcome stands, and the next run or the workers' sweep clears up. */
  async function end(outcome: Pick<JobProgress, 'state' | 'result' | 'error'>): Promise<void> {
    await CancellationScope.nonCancellable(async () => {
      update({ ...outcome, endedAt: Date.now(), waitingFor: undefined });
      await Promise.allSettled([
        steps('steps', 'Clear up').clearRun(name, published),
        reportOutcome(input, summarizeJob(workflowInfo().workflowId, input.job, progress)),
      ]);
    });
  }
}

/** A step may finish although it was cancelled, and neither the checksum nor a new history would notice. */
function stopIfCancelled(): void {
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The job was cancelled.');
}

function begin({ job, scheduledAt }: InventoryInput): Carried {
  const jobKey = workflowInfo().workflowId.split('/').at(-1) as string;
  const progress = { ...newProgress(job, Date.now()), scheduled: scheduledAt !== undefined };
  return { name: { jobKey, runId: uuid4() }, progress, stalledSeconds: 0 };
}

/** A timer of our own, because Temporal's timeout would give the job no chance to clear up or to say why. */
async function beforeDeadline<T>(
  { deadlineHours }: InventoryInput,
  startedAt: number,
  work: () => Promise<T>,
): Promise<T> {
  if (!deadlineHours) return work();
  const timeout = Math.max(1, Math.ceil(startedAt + deadlineHours * 3_600_000 - Date.now()));
  const scope = new CancellationScope({ cancellable: true, timeout });
  try {
    return await scope.run(work);
  } catch (error) {
    if (!scope.consideredCancelled || !(error instanceof TemporalFailure)) throw error;
    throw plainFailure(
      `The job passed its deadline of ${deadlineHours} hours. Give it more workers or a higher limit, or raise DeadlineHours.`,
    );
  }
}
