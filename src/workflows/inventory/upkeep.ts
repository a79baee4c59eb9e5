// The steps that follow a scheduled job's checksum. The report is whole by then, so none of them fails the job:
// what goes wrong becomes a warning in its result.
import {
  CancellationScope,
  condition,
  isCancellation,
  log,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { JobResult } from '../../inventory/job/job.js';
import type { Run } from '../../inventory/job/run.js';
import { beforeDeadline, callWebhook, inPlainWords, plainFailure } from '../job/outcome.js';
import { summarizeJob, type Upkeep } from '../job/protocol.js';
import { createTaskGroup } from '../job/task-group.js';
import type { Context } from './context.js';
import { indexParts } from './scheduling.js';

/** What the steps share. They add to `result`. */
interface Finishing extends Context, Upkeep {
  run: Run;
  result: JobResult;
}

export async function runUpkeep(
  context: Context,
  upkeep: Upkeep,
  run: Run,
  result: JobResult,
): Promise<void> {
  const finishing = { ...context, ...upkeep, run, result };
  context.update({ state: 'Index', result });
  const isChecked = await orWarn(finishing, 'it was not compared with the one before', checkForLoss);
  await orWarn(finishing, 'it has no folder index yet', indexReport);
  // Without the comparison, the reports to be removed could be the only record of a loss.
  if (isChecked) await orWarn(finishing, 'old reports were not pruned', pruneReports);
}

async function checkForLoss(finishing: Finishing): Promise<void> {
  const { activities, run, maxLossPercent, result } = finishing;
  await CancellationScope.nonCancellable(async () => {
    const { hold, isNew } = await activities.checkForLoss(run, maxLossPercent);
    result.hold = hold;
    if (isNew) await orWarn(finishing, 'the webhook was not told of the loss', reportLoss);
  });
}

async function reportLoss({ input, progress }: Finishing): Promise<void> {
  const summary = summarizeJob(workflowInfo().workflowId, input.job, progress);
  log.warn('The bucket has shrunk, so its earlier reports are held.', { ...summary });
  if (input.callsWebhook) await callWebhook(input, summary, 'shrank');
}

/** Workers count the data files in parts, a few at a time, and one of them merges the parts. */
function indexReport(finishing: Finishing): Promise<void> {
  const { activities, progress, run, result, objectsPerIndexPart } = finishing;
  const waiting = indexParts(result, objectsPerIndexPart);
  const parts: string[] = [];
  return beforeDeadline(finishing, async () => {
    const tasks = createTaskGroup();
    async function countParts(): Promise<void> {
      for (let files = waiting.shift(); files && !tasks.hasFailed(); files = waiting.shift()) {
        await condition(() => !progress.paused);
        const label = `Index files ${files.from + 1} to ${files.to} of ${result.files}`;
        parts.push(await activities.indexFiles(label)(run, files));
      }
    }
    await tasks.run(async () => {
      for (let lane = 0; lane < run.job.concurrency; lane++) tasks.add(countParts());
    });
    await activities.writeIndex(run, parts);
  });
}

async function pruneReports(finishing: Finishing): Promise<void> {
  const { activities, update, run, keep, result } = finishing;
  if (!keep) return;
  update({ state: 'Prune' });
  const { removed, damage } = await beforeDeadline(finishing, () => activities.pruneReports(run, keep));
  result.prunedReports = removed;
  if (damage) throw plainFailure(`Those that are damaged were left alone. ${damage.file}: ${damage.problem}`);
}

/** Whether the step succeeded. */
async function orWarn(
  finishing: Finishing,
  consequence: string,
  step: (finishing: Finishing) => Promise<void>,
): Promise<boolean> {
  try {
    await step(finishing);
    return true;
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    const reason = isCancellation(error) ? 'The job was cancelled.' : inPlainWords(error).message;
    const { result } = finishing;
    const warning = `The report is whole, but ${consequence}. ${reason}`;
    log.warn(warning);
    result.warning = result.warning ? `${result.warning} ${warning}` : warning;
    return false;
  }
}
