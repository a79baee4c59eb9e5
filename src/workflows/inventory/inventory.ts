import { CancellationScope, TemporalFailure } from '@temporalio/workflow';
import type { JobResult } from '../../inventory/job/job.js';
import type { Run } from '../../inventory/job/run.js';
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { WrittenManifest } from '../../inventory/steps/manifest.js';
import { type Carried, type Context, createContext, type Plan, stopIfCancelled } from './context.js';
import { copyRound, transferGroups } from './copy.js';
import { endAsCancelled, endAsDone, endAsFailed, isOverQuota, plainFailure } from './outcome.js';
import { planBucket, planWhatIsLeft } from './plan.js';
import type { InventoryInput } from './protocol.js';
import { coversTheRest } from './scheduling.js';

/**
 * One run of an inventory job:
 *
 *     Plan → Copy → Transfer → Manifest → Done
 *      ↑               ├── over quota ──→ FailedOnQuota
 *      └─ what is left ┘
 */
export async function inventory(input: InventoryInput, carried?: Carried): Promise<JobResult> {
  const context = createContext(input, carried);
  try {
    const manifest = await beforeDeadline(context, async () => {
      let plan = context.plan ?? (await planBucket(context));
      for (;;) {
        const { results, undelivered } = await copyRound(context, plan);
        await transferGroups(context, plan, undelivered);
        if (coversTheRest(plan.round, results)) return writeManifest(context, plan, results);
        plan = await planWhatIsLeft(context, plan, results);
      }
    });
    return await endAsDone(context, await publishReport(context, manifest));
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    if (CancellationScope.current().consideredCancelled) throw await endAsCancelled(context);
    throw await endAsFailed(context, isOverQuota(error) ? 'FailedOnQuota' : 'Failed', error);
  }
}

type Manifest = WrittenManifest & { run: Run };

async function writeManifest(context: Context, plan: Plan, results: CopyResult[]): Promise<Manifest> {
  context.update({ state: 'Manifest' });
  const receipts = results.map(({ receipt }) => receipt);
  const written = await context.activities.writeManifest({ ...plan, receipts });
  stopIfCancelled();
  return { ...written, run: plan.run };
}

/** The point of no return: from here a reader may see the checksum, so no data file is ever removed. */
async function publishReport(context: Context, { run, md5, result }: Manifest): Promise<JobResult> {
  context.published = true;
  const warning = await CancellationScope.nonCancellable(() => context.activities.publishReport(run, md5));
  return warning ? { ...result, warning } : result;
}

/** A timer of our own, because Temporal's timeout would give the job no chance to clear up or to say why. */
async function beforeDeadline<T>({ input, progress }: Context, work: () => Promise<T>): Promise<T> {
  const { deadlineHours } = input;
  if (!deadlineHours) return work();
  const timeout = Math.max(1, Math.ceil(progress.startedAt + deadlineHours * 3_600_000 - Date.now()));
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
