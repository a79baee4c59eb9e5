import type { Reconciled } from '../reconcile/job/run.js';
import type { RunsQuery } from '../reconcile/job/runs.js';
import { parseLocation } from '../storage/location.js';
import type { S3Options } from '../storage/s3-options.js';
import type { ReconcileOptions, ReconcileResult } from '../workers/one-shot/reconcile-options.js';
import { checkOptionNames } from './option-names.js';

export type { Faults, ReconcileTotals } from '../inventory/job/summary.js';
export type { Reconciled, ReconcileOptions, ReconcileResult };

/**
 * Finds orphaned, missing and mismatched objects, with a worker in this process, as `stocktake reconcile` does. If the
 * call is aborted or the process is killed, the same call resumes the job.
 */
export async function reconcile(options: ReconcileOptions): Promise<ReconcileResult> {
  const began = performance.now();
  checkOptionNames('reconcile', options);
  options.signal?.throwIfAborted();
  // Loaded only now, so that importing the library stays quick.
  const [{ prepareReconcile }, { controlsOf, openEnvironment }, { reconcileJobId }] = await Promise.all([
    import('../workers/one-shot/reconcile-job.js'),
    import('../workers/one-shot/environment.js'),
    import('../reconcile/job/job.js'),
  ]);
  const controls = controlsOf(options);
  const prepared = await prepareReconcile(options, controls);
  // Temporal's SDK loads while a private server starts.
  const [environment, { runReconcileJob }] = await Promise.all([
    openEnvironment(reconcileJobId(prepared.job), controls),
    import('../workers/one-shot/reconcile.js'),
  ]);
  const summary = await runReconcileJob(environment, prepared, options);
  return { ...summary, seconds: Math.round(performance.now() - began) / 1000 };
}

/** The finished runs in a reconciliation's folder, which is DESTINATION/BUCKET/ID. The latest comes first. */
export async function listReconciliations(
  folder: string,
  options: S3Options & RunsQuery = {},
): Promise<Reconciled[]> {
  return (await import('../reconcile/job/runs.js')).listRunsIn(parseLocation(folder, options), options);
}
