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

/** Short, so that a dead worker is noticed, a slice collected and a leftover swept within seconds. */
export const SETTINGS = { heartbeatSeconds: 5, sliceSeconds: 3, sweepSeconds: 3, drainSeconds: 2 };
export const REPORTS_BUCKET = 'reports';

export type World = Awaited<ReturnType<typeof createWorld>>;

/** A whole installation under `root`: servers, sources, staging, destinations and two workers. */
export async function createWorld(root: string, findings: Findings, defer: Defer, sabotage?: Sabotage) {
  const paths = {
    staging: join(root, 'staging'),
    reports: join(root, 'reports'),
    lists: join(root, 'lists'),
    logs: join(root, 'logs'),
  };
  await mkdir(paths.logs);
  const main = await copyProduct(join(root, 'product'), sabotage);
  const disk = await mountSmallDisk(paths.staging);
  defer(() => disk?.unmount());

  const servers = await startServers(root, defer);
  const s3Env = servers.s3.direct.env;
  isolateProcess(s3Env);
  const s3 = new S3Client({ forcePathStyle: true });
  await s3.send(new CreateBucketCommand({ Bucket: REPORTS_BUCKET }));
  const sources = await createSources(servers, s3);
  defer(sources.app.stop);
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
    superviseWorker(name, { main, env, logs: paths.logs }, findings),
  );
  for (const worker of workers) defer(() => worker.stop());
  await Promise.all(workers.map((worker) => worker.start()));

  const secrets = {
    "the source's password": sources.password,
    "the reporting database's password": new URL(servers.reporting.direct.url).password,
    'the S3 access key': s3Env.AWS_ACCESS_KEY_ID,
    'the S3 secret key': s3Env.AWS_SECRET_ACCESS_KEY,
  };
  return { paths, disk, servers, s3, sources, temporal, workers, secrets, findings };
}
