import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Configuration } from '../src/inventory/job/configuration.js';
import { type RunningProcess, startProcess } from '../src/local/process.js';
import type { LocalTemporal } from '../src/local/temporal.js';
import { connectTemporal } from '../src/temporal/connect.js';
import { type Bench, STOCKTAKE } from './support/index.js';

export interface Fleet {
  client: Client;
  worker: RunningProcess;
  temporal: LocalTemporal;
  /** One that runs only when triggered, into a new directory. */
  configuration(id: string, more?: Partial<Configuration>): Configuration;
}

/** Temporal and one `stocktake worker` with the inventory roles. */
export async function withFleet(
  bench: Bench,
  env: Record<string, string>,
  work: (fleet: Fleet) => Promise<void>,
): Promise<void> {
  const temporal = await bench.temporal();
  const worker = await startProcess({
    name: 'The worker',
    command: [...STOCKTAKE, 'worker', '--role', 'workflow,copy,transfer'],
    env: { ...process.env, ...env, TEMPORAL_ADDRESS: temporal.address },
    isReady: (output) => output.includes('The worker is ready'),
  });
  const client = await connectTemporal({ connectionOptions: { address: temporal.address } });
  const configuration: Fleet['configuration'] = (Id, more) => ({
    Id,
    IsEnabled: false,
    IncludedObjectVersions: 'Current',
    Schedule: { Frequency: 'Daily' },
    OptionalFields: ['Size', 'LastModifiedDate', 'ETag', 'StorageClass'],
    Destination: { S3BucketDestination: { Bucket: `file://${bench.tempDir()}`, Format: 'CSV' } },
    ...more,
  });
  try {
    await work({ client, worker, temporal, configuration });
  } finally {
    await Promise.all([worker.stop(), client.connection.close()]);
  }
}

export async function until(check: () => Promise<boolean>, intervalMs: number): Promise<void> {
  const deadline = Date.now() + 900_000;
  while (!(await check())) {
    if (Date.now() > deadline) throw new Error('The jobs have not got there after 15 minutes.');
    await sleep(intervalMs);
  }
}
