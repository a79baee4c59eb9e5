import { jobId } from '../inventory/job/build.js';
import type { InventoryOptions, InventoryResult } from '../workers/one-shot/inventory-options.js';
import { checkOptionNames } from './option-names.js';

export type {
  InventoryOptions,
  InventoryProgress,
  InventoryResult,
} from '../workers/one-shot/inventory-options.js';

/**
 * Makes a report now, with a worker in this process, as `stocktake inventory run` does. If the call is aborted or
 * the process is killed, the same call resumes the job.
 */
export function runInventory(options: InventoryOptions & { allBuckets: true }): Promise<InventoryResult[]>;
export function runInventory(options?: InventoryOptions & { allBuckets?: false }): Promise<InventoryResult>;
export function runInventory(options: InventoryOptions): Promise<InventoryResult | InventoryResult[]>;
export async function runInventory(
  options: InventoryOptions = {},
): Promise<InventoryResult | InventoryResult[]> {
  const began = performance.now();
  checkOptionNames('runInventory', options);
  options.signal?.throwIfAborted();
  // Loaded only now, so that importing the library stays quick.
  const [{ prepareJobs }, { controlsOf, openEnvironment }] = await Promise.all([
    import('../workers/one-shot/inventory-jobs.js'),
    import('../workers/one-shot/environment.js'),
  ]);
  const controls = controlsOf(options);
  const prepared = await prepareJobs(options, controls);
  const [job, ...others] = prepared.jobs;
  // Temporal's SDK loads while a private server starts.
  const [environment, { runInventoryJobs }] = await Promise.all([
    openEnvironment(jobId(others.length > 0 ? { ...job, bucket: '*' } : job), controls),
    import('../workers/one-shot/inventory.js'),
  ]);
  const results = await runInventoryJobs(environment, prepared, options, began);
  return options.allBuckets ? results : (results[0] as InventoryResult);
}
