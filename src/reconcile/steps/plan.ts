import { buildJob } from '../../inventory/job/build.js';
import type { Job } from '../../inventory/job/job.js';
import type { RunName } from '../../inventory/job/run.js';
import { defaultConcurrency } from '../../inventory/sources/kinds.js';
import { checkWritable } from '../../inventory/steps/check.js';
import { splitS3Url } from '../../storage/location.js';
import { openStorage } from '../../storage/open.js';
import type { Location, Storage } from '../../storage/storage.js';
import { type ReconcileJob, reconcileJobId } from '../job/job.js';
import type { ReconcileRun, Sides } from '../job/run.js';
import { runFolderKey, runName } from '../job/runs.js';
import type { Side, SideFacts } from '../sides/side.js';
import { clearEarlierRuns, inventoriesFolder, recordRun } from './clear.js';

export interface PlanRequest extends RunName {
  job: ReconcileJob;
  startedAt: number;
}

/** Finds, before anything is read, whatever would make the job fail. */
export async function checkSides(
  sides: Sides<Side>,
  request: Omit<PlanRequest, 'jobKey'>,
): Promise<Sides<SideFacts>> {
  const { job } = request;
  const [objects, rows] = await Promise.all([sides.objects.inspect(), sides.rows.inspect()]);
  // Otherwise a fault in the SELECT would show only after the whole bucket had been listed.
  await sides.rows.source.inspect(buildJob({ ...job, prefix: sides.rows.folder }));
  await checkWritable(await openStorage(job.destination), `${runFolderKey(job, runName(request))}probe`);
  return { objects, rows };
}

/** Reads both sides' clocks, and settles their inventories. `stagingAt` is where `staging` is. */
export async function planReconcile(
  staging: Storage,
  stagingAt: Location,
  sides: Sides<Side>,
  request: PlanRequest,
): Promise<ReconcileRun> {
  const { job, jobKey, runId } = request;
  await clearEarlierRuns(staging, request);
  const facts = await checkSides(sides, request);

  const inventoryOf = (side: keyof typeof sides, bucket: string, prefix: string): Job =>
    buildJob({
      source: job.source,
      bucket,
      prefix: sides[side].folder + prefix,
      id: side,
      destination: { ...stagingAt, url: `${stagingAt.url}/${inventoriesFolder(request)}` },
      format: 'parquet',
      fields: ['Size', 'LastModifiedDate', 'ETag'],
      skipMissingFields: true,
      concurrency:
        job.concurrency ??
        (facts[side].naming === 'bucket' ? defaultConcurrency({ url: 's3://' }) : undefined),
      part: {
        // The last part names its folder in staging, where its next run looks for what this one has left.
        workflowId: `${reconcileJobId(job)}/${runId}/${jobKey}-${side}`,
        side,
        with: job.with,
        allBuckets: job.allBuckets,
      },
    });
  const graceMs = job.graceSeconds * 1000;
  const run: ReconcileRun = {
    ...request,
    naming: facts.rows.naming,
    cutoffs: { objects: facts.objects.now - graceMs, rows: facts.rows.now - graceMs },
    folders: { objects: sides.objects.folder, rows: sides.rows.folder },
    inventories: {
      objects: inventoryOf('objects', splitS3Url(job.with.url).bucket, facts.rows.prefix),
      rows: inventoryOf('rows', job.bucket, ''),
    },
  };
  await recordRun(staging, run);
  return run;
}
