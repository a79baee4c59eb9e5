import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { connectTemporal } from '../../src/temporal/connect.js';
import { isolatedEnv, isolateProcess } from '../support/environment.js';
import { mountSmallDisk } from './disk.js';
import type { Findings } from './findings.js';
import { copyProduct, type Sabotage } from './sabotage.js';
import { type Defer, startServers, throughProxy } from './servers.js';
import { createSources } from './sources.js';
import { superviseWorker } from './workers.js';

/**
 * Short, so that a dead worker is noticed, a slice collected and a leftover swept within seconds. Slices and sweeps ask
 * things of Temporal by the clock. Any shorter, and an emulated Temporal on a busy machine has no time left for jobs.
 */
export const SETTINGS = { heartbeatSeconds: 5, sliceSeconds: 8, sweepSeconds: 8, drainSeconds: 2 };
export const STAGINGS = ['directory', 's3'] as const;
/** Each configuration that delivers to S3 has a bucket of its own. */
const BUCKETS = ['staging', 'reports-media', 'reports-partitioned'];

export interface Setup {
  staging: (typeof STAGINGS)[number];
  sabotage: Sabotage[];
}

export type World = Awaited<ReturnType<typeof createWorld>>;

/** A whole installation under `root`: servers, sources, staging, destinations and two workers. */
export async function createWorld(root: string, setup: Setup, findings: Findings, defer: Defer) {
  const paths = {
    staging: setup.staging === 's3' ? 's3://staging' : join(root, 'staging'),
    reports: join(root, 'reports'),
    lists: join(root, 'lists'),
    logs: join(root, 'logs'),
  };
  await mkdir(paths.logs);
  const product = join(root, 'product');
  const disk = setup.staging === 'directory' ? await mountSmallDisk(paths.staging) : undefined;
  defer(() => disk?.unmount());

  const [servers] = await Promise.all([startServers(root, defer), copyProduct(product, setup.sabotage)]);
  const s3Env = servers.s3.direct.env;
  isolateProcess(s3Env);
  const s3 = new S3Client({ forcePathStyle: true });
  await Promise.all(BUCKETS.map((Bucket) => s3.send(new CreateBucketCommand({ Bucket }))));
  const sources = await createSources(servers, s3);
  const temporal = await connectTemporal({ connectionOptions: { address: servers.temporal.direct.address } });
  defer(() => temporal.connection.close());

  const configFile = join(root, 'stocktake.yaml');
  const settings = {
    ...SETTINGS,
    dataDir: join(root, 'data'),
    staging: paths.staging,
    sources: sources.settings,
    databaseUrl: throughProxy(servers.reporting.direct.url, servers.reporting),
    memcached: servers.memcached.proxy.address,
  };
  await writeFile(configFile, JSON.stringify(settings));
  const env = {
    ...isolatedEnv(),
    ...s3Env,
    AWS_ENDPOINT_URL: `http://${servers.s3.proxy.address}`,
    TEMPORAL_ADDRESS: servers.temporal.proxy.address,
    STOCKTAKE_CONFIG: configFile,
  };
  const workers = ['worker-a', 'worker-b'].map((name) =>
    superviseWorker(name, { main: join(product, 'dist/cli/main.js'), env, logs: paths.logs }, findings),
  );
  for (const worker of workers) defer(() => worker.stop());
  await Promise.all(workers.map((worker) => worker.start()));

  const secrets = {
    "the source's password": sources.password,
    "the reporting database's password": new URL(servers.reporting.direct.url).password,
    'the S3 access key': s3Env.AWS_ACCESS_KEY_ID,
    'the S3 secret key': s3Env.AWS_SECRET_ACCESS_KEY,
  };
  return { paths, product, disk, servers, s3, sources, temporal, workers, secrets, findings };
}
