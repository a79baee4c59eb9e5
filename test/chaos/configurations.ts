import { buildJob } from '../../src/inventory/job/build.js';
import type { Job } from '../../src/inventory/job/job.js';
import { buildReconcileJob } from '../../src/reconcile/job/job.js';
import { APP_BUCKET } from './lists.js';
import { PARTITIONED_ROWS } from './partitions.js';
import { seededRandom } from './random.js';
import { STORE_OBJECTS } from './sources.js';
import type { World } from './world.js';

/** A job's limit makes it last at least this long, so that faults find it at work. */
const JOB_SECONDS = 3;

export interface Configuration {
  job: Job;
  keep: number;
  /** The job of the next run, when the configuration has made this many reports. */
  next(reports: number): Job;
}

/**
 * A run reuses files only if the report before it was incremental and of the same format. A whole campaign may make
 * only five reports of a configuration, so this is not left to chance, and a run that fails is made again.
 */
const REPORTS_OF_A_FORMAT = 4;
const FORMATS = ['csv', 'parquet'] as const;

type Variant = (reports: number) => Partial<Job>;

const mostlyIncremental: Variant = (reports) =>
  (reports + 1) % REPORTS_OF_A_FORMAT === 0 ? {} : { incremental: true };

export function configurationsOf({ paths }: World, seed: number): Configuration[] {
  const random = seededRandom(seed, 'strategies');
  const anyStrategy: Variant = () => ({ strategy: random.pick(['auto', 'shard', 'group'] as const) });
  const plans: [source: string, url: string, objects: number | undefined, variant: Variant][] = [
    ['media', `${paths.reports}/media`, STORE_OBJECTS, mostlyIncremental],
    ['media', 's3://reports-media', STORE_OBJECTS, anyStrategy],
    ['partitioned', 's3://reports-partitioned', PARTITIONED_ROWS, mostlyIncremental],
    ['listed', `${paths.reports}/listed`, undefined, () => ({})],
  ];
  return plans.map(([source, url, objects, variant], index) => {
    const job = buildJob({
      source,
      bucket: source,
      destination: { url },
      fields: ['Size', 'LastModifiedDate', 'ETag'],
      concurrency: 3,
      fileBytes: 64 * 1024,
      rowsPerSecond: objects && Math.round(objects / JOB_SECONDS),
    });
    function next(reports: number) {
      // Neighbours begin with different formats.
      const changes = (seed >> 1) + index + Math.floor(reports / REPORTS_OF_A_FORMAT);
      return { ...job, ...variant(reports), format: FORMATS[changes % FORMATS.length] };
    }
    return { job, keep: url.startsWith('s3:') ? 1 : 2, next };
  });
}

export function reconciliationOf({ paths }: World) {
  return buildReconcileJob({
    source: 'app',
    bucket: 'app',
    destination: { url: paths.lists },
    with: `s3://${APP_BUCKET}`,
    withOptions: {},
    grace: '0s',
  });
}
