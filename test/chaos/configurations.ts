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
  /** The job of the next run. */
  next(): Job;
}

const INCREMENTAL = { incremental: true };
/** An incremental run reuses only files of its own format, so each format has some runs in a row. */
const FORMATS = ['csv', 'csv', 'csv', 'parquet', 'parquet', 'parquet'] as const;

export function configurationsOf({ paths }: World, seed: number): Configuration[] {
  const plans: [source: string, url: string, objects: number | undefined, variants: Partial<Job>[]][] = [
    ['media', `${paths.reports}/media`, STORE_OBJECTS, [{}, INCREMENTAL, INCREMENTAL, INCREMENTAL]],
    ['media', 's3://reports-media', STORE_OBJECTS, [{}, { strategy: 'shard' }, { strategy: 'group' }]],
    [
      'partitioned',
      's3://reports-partitioned',
      PARTITIONED_ROWS,
      [{}, INCREMENTAL, INCREMENTAL, INCREMENTAL],
    ],
    ['listed', `${paths.reports}/listed`, undefined, [{}]],
  ];
  return plans.map(([source, url, objects, variants], index) => {
    const job = buildJob({
      source,
      bucket: source,
      destination: { url },
      fields: ['Size', 'LastModifiedDate', 'ETag'],
      concurrency: 3,
      fileBytes: 64 * 1024,
      rowsPerSecond: objects && Math.round(objects / JOB_SECONDS),
    });
    const random = seededRandom(seed, `variants ${index}`);
    // Neighbours begin with different formats.
    let runs = ((seed >> 1) + index) * 3;
    const next = () => ({ ...job, ...random.pick(variants), format: FORMATS[runs++ % FORMATS.length] });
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
