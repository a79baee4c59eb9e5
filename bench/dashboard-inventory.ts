import { cp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Connection } from '@temporalio/client';
import pMap from 'p-map';
import { putConfiguration, triggerConfiguration } from '../src/temporal/configurations.js';
import { listJobs } from '../src/temporal/jobs.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { timePages } from './dashboard.js';
import { until, withFleet } from './service-fleet.js';
import { type Bench, printResults } from './support/index.js';

const DAY_MS = 86_400_000;

/** Full pages of configurations and jobs, and a bucket of a million objects with a year of daily reports. */
export async function run(bench: Bench): Promise<void> {
  const buckets = Array.from({ length: 20 }, (_, index) => `bucket-${index}`);
  const store = await createStore([(await bench.postgres({ fsync: false })).url], 'pages', 1);
  for (const bucket of buckets)
    await addFilledBucket(store, bucket, bucket === 'bucket-0' ? Math.ceil(1_000_000 * bench.scale) : 100, 1);

  await withFleet(bench, { STOCKTAKE_SOURCE: store.url }, async ({ client, configuration }) => {
    const daily = configuration('daily');
    await pMap(buckets, (bucket) => putConfiguration(client, bucket, daily), { concurrency: 4 });
    await pMap(buckets, (bucket) => triggerConfiguration(client, bucket, 'daily'), { concurrency: 4 });
    await until(async () => (await listJobs(client, { state: 'Done' })).length === buckets.length, 2000);
    await copyForAYear(join(fileURLToPath(daily.Destination.S3BucketDestination.Bucket), 'bucket-0/daily'));

    process.env.TEMPORAL_ADDRESS = (client.connection as Connection).options.address;
    printResults(
      await timePages([
        ['Configurations and jobs', '/inventory'],
        ['A bucket', '/inventory?bucket=bucket-0&id=daily'],
        ['One of its prefixes', '/inventory?bucket=bucket-0&id=daily&prefix=backups/'],
      ]),
    );
  });
}

/** The earlier reports are stand-ins: copies of the one real report's dated folder. */
async function copyForAYear(folder: string): Promise<void> {
  const real = (await readdir(folder)).find((name) => name.endsWith('Z')) as string;
  for (let age = 1; age < 365; age++) {
    const day = new Date(Date.now() - (age + 1) * DAY_MS).toISOString().slice(0, 10);
    await cp(join(folder, real), join(folder, `${day}T00-00Z`), { recursive: true });
  }
}
