import { CancellationScope, TemporalFailure } from '@temporalio/workflow';
import type { JobResult } from '../../inventory/job/job.js';
import type { Run } from '../../inventory/job/run.js';
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { WrittenManifest } from '../../inventory/steps/manifest.js';
import { stopIfCancelled } from '../job/context.js';
import { beforeDeadline, endAs, endAsThrown } from '../job/outcome.js';
import type { InventoryInput, ScheduledInput } from '../job/protocol.js';
import { runScheduled } from '../job/schedule.js';
import { type Carried, type Context, createContext, type Plan } from './context.js';
import { copyRound, transferTheRest } from './copy.js';
import { planBucket, planWhatIsLeft } from './plan.js';
import { coversTheRest } from './scheduling.js';
import { runUpkeep } from './upkeep.js';

/**
 * One run of an inventory job:
 *
 *     Plan → Copy → Transfer → Manifest → Index → Prune → Done
 *      ↑               ├── over quota ──→ FailedOnQuota
 *      └─ what is left ┘
 *
 * Only a scheduled job has Index and Prune.
 */
export async function inventory(input: InventoryInput, carried?: Carried): Promise<JobResult> {
  const context = createContext(input, carried);
  const clearUp = () => context.activities.clearRun(context.name, context.published);
  try {
    const manifest = await beforeDeadline(context, async () => {
      let plan = context.plan ?? (await planBucket(context));
      for (;;) {
        const { results, undelivered } = await copyRound(context, plan);
        await transferTheRest(context, plan, undelivered);
        if (coversTheRest(plan.round, results)) return writeManifest(context, plan, results);
        plan = await planWhatIsLeft(context, plan, results);
      }
    });
    const result = await publishReport(context, manifest);
    if (input.upkeep) await runUpkeep(context, input.upkeep, manifest.run, result);
    await endAs(context, { state: 'Done', result }, clearUp);
    return result;
  } catch (error) {
    throw error instanceof TemporalFailure ? await endAsThrown(context, error, clearUp) : error;
  }
}

/** What a configuration's schedule starts. */
export function scheduledInventory(scheduled: ScheduledInput): Promise<JobResult> {
  return runScheduled(inventory, scheduled);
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
