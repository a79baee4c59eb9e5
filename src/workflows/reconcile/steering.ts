// How a pause or a new limit reaches the work of a reconciliation.
import { CancellationScope, condition, startChild } from '@temporalio/workflow';
import type { Job, JobResult } from '../../inventory/job/job.js';
import { inventory } from '../inventory/inventory.js';
import type { JobContext } from '../job/context.js';
import {
  describeJob,
  type JobProgress,
  PAUSE_SIGNAL,
  RESUME_SIGNAL,
  THROTTLE_SIGNAL,
} from '../job/protocol.js';

/** Reads one side as a child workflow. It has no memo, so it is in no list of jobs, and it tells nobody of its end. */
export async function runInventory(
  { input, progress, update }: JobContext,
  state: 'List' | 'Read',
  job: Job,
): Promise<Pick<JobResult, 'manifest' | 'objects'>> {
  const { queues, heartbeatSeconds, waitSeconds, localSteps } = input;
  update({ state, objects: 0 });
  await condition(() => !progress.paused);
  const told = { paused: false, rowsPerSecond: progress.rowsPerSecond };
  const child = await startChild(inventory, {
    workflowId: job.part?.workflowId,
    args: [
      {
        job: { ...job, rowsPerSecond: told.rowsPerSecond },
        queues,
        heartbeatSeconds,
        waitSeconds,
        localSteps,
      },
    ],
    staticSummary: describeJob(job),
  });
  update({ child: child.workflowId });

  let ended = false;
  const result = child.result().finally(() => {
    ended = true;
  });
  async function passOnSignals(): Promise<void> {
    for (;;) {
      await condition(
        () => ended || progress.paused !== told.paused || progress.rowsPerSecond !== told.rowsPerSecond,
      );
      if (ended) return;
      Object.assign(told, { paused: progress.paused, rowsPerSecond: progress.rowsPerSecond });
      await child.signal(told.paused ? PAUSE_SIGNAL : RESUME_SIGNAL);
      await child.signal(THROTTLE_SIGNAL, told.rowsPerSecond ?? null);
    }
  }
  // A signal fails only if the child has ended or is being cancelled, which its result tells.
  const [{ manifest, objects }] = await Promise.all([result, passOnSignals().catch(() => {})]);
  update({ child: undefined });
  return { manifest, objects };
}

/** Runs `work` while the job is not paused. A pause cancels it, and it is begun again afterwards. */
export async function unlessPaused<T>(progress: JobProgress, work: () => Promise<T>): Promise<T> {
  for (;;) {
    await condition(() => !progress.paused);
    const scope = new CancellationScope();
    let ended = false;
    condition(() => ended || progress.paused).then(
      () => ended || scope.cancel(),
      () => {},
    );
    try {
      return await scope.run(work);
    } catch (error) {
      if (!scope.consideredCancelled || CancellationScope.current().consideredCancelled) throw error;
    } finally {
      ended = true;
    }
  }
}
