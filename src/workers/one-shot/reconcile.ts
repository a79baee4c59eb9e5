import { inventoryActivities } from '../../activities/inventory.js';
import { reconcileActivities, sourceOfPart } from '../../activities/reconcile.js';
import { reconcileJobId } from '../../reconcile/job/job.js';
import type { Reconciled } from '../../reconcile/job/run.js';
import { stagingLocation } from '../../settings/settings.js';
import { jobStartOptions, RECONCILE_WORKFLOW } from '../../workflows/job/protocol.js';
import type { RunEnvironment } from './environment.js';
import { PROGRESS_INTERVAL_MS, runShowingProgress } from './inventory.js';
import type { PreparedReconcile } from './reconcile-job.js';
import type { ReconcileOptions } from './reconcile-options.js';
import { withOwnWorker } from './worker.js';

/** Enough for the copies and transfers of a sharded store at the default concurrency. */
const LEAST_SLOTS = 10;

export function runReconcileJob(
  environment: RunEnvironment,
  { job, chosen }: PreparedReconcile,
  options: ReconcileOptions,
): Promise<Reconciled> {
  const { staging, settings, queue } = environment;
  const choose = async () => chosen;
  const workerOptions = {
    activities: {
      ...inventoryActivities({ staging, sourceOf: (part) => sourceOfPart(part, choose) }),
      ...reconcileActivities({ staging, stagingAt: stagingLocation(settings, queue), choose }),
    },
    slots: Math.max(LEAST_SLOTS, 2 * (job.concurrency ?? 0) + 2),
    statusIntervalMs: options.progressIntervalMs ?? PROGRESS_INTERVAL_MS,
  };
  return withOwnWorker(environment, workerOptions, (worker) => {
    const start = {
      ...jobStartOptions({ ...worker.input, job }),
      workflowType: RECONCILE_WORKFLOW,
      workflowId: reconcileJobId(job),
    };
    return runShowingProgress<Reconciled>(worker, start, job.bucket, options);
  });
}
