import { readFile } from 'node:fs/promises';
import { BucketAlreadyOwnedByYou, CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { claimDevDirectory } from './dev-lock.js';
import { type DevEnv, devPath, ENV_FILE, writeEnvFile } from './dev-state.js';
import { startMemcached } from './memcached.js';
import { type S3Env, startMinio } from './minio.js';
import { choosePort, freePort } from './ports.js';
import { ensureDatabase, startPostgres } from './postgres.js';
import type { Service } from './process.js';
import { writePrivateFile } from './secrets.js';
import { startTemporal } from './temporal.js';
import { startTogether, stopTogether } from './together.js';

export interface DevOptions {
  dataDir: string;
  port: number;
  uiPort: number;
}

export interface DevServices {
  services: Service[];
  env: DevEnv;
  envFile: string;
  s3Env: S3Env;
  s3EnvFile: string;
}

export const STAGING_BUCKET = 'staging';
const DATABASE = 'stocktake';

/** Runs all four services, with the data of their last run, for as long as `use` takes. */
export async function withDevServices(
  options: DevOptions,
  use: (dev: DevServices) => Promise<void>,
): Promise<void> {
  const path = (name: string): string => devPath(options.dataDir, name);
  const release = await claimDevDirectory(options.dataDir);
  let services: Service[] = [];
  try {
    // Temporal would find this too, but only after the others had been started in vain.
    await choosePort('Temporal', options.port);
    await choosePort("Temporal's UI", options.uiPort);
    const ports = await earlierPorts(path('ports.json'));
    const started = await startTogether([
      startTemporal({ dir: path('temporal'), port: options.port, uiPort: options.uiPort }),
      startPostgres({ dir: path('postgres'), port: ports.postgres }),
      startMemcached({ port: ports.memcached }),
      startMinio({ dir: path('minio'), port: ports.minio }),
    ]);
    services = started;
    const [temporal, postgres, memcached, minio] = started;
    const used = { postgres: postgres.port, memcached: memcached.port, minio: minio.port };
    await writePrivateFile(path('ports.json'), JSON.stringify(used));

    await ensureBucket(minio.env, STAGING_BUCKET);
    const env: DevEnv = {
      TEMPORAL_ADDRESS: temporal.address,
      STOCKTAKE_DATABASE_URL: await ensureDatabase(postgres.url, DATABASE),
      STOCKTAKE_MEMCACHED: memcached.address,
    };
    const dev = { services, env, envFile: path(ENV_FILE), s3Env: minio.env, s3EnvFile: path('minio.env') };
    await writeEnvFile(dev.s3EnvFile, dev.s3Env);
    await writeEnvFile(dev.envFile, dev.env);
    await use(dev);
  } finally {
    await stopTogether(services);
    await release();
  }
}

/** The ports of the last run that are still free, so that exported variables stay right. */
async function earlierPorts(path: string): Promise<Record<string, number | undefined>> {
  const ports: Record<string, number | undefined> = await readFile(path, 'utf8')
    .then(JSON.parse)
    .catch(() => ({}));
  for (const [name, port = 0] of Object.entries(ports)) ports[name] = await freePort(port);
  return ports;
}

async function ensureBucket(env: S3Env, bucket: string): Promise<void> {
  const client = new S3Client({
    endpoint: env.AWS_ENDPOINT_URL,
    region: env.AWS_REGION,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
    forcePathStyle: true,
  });
  try {
    await client.send(new CreateBucketCommand({ Bucket: bucket }));
  } catch (error) {
    if (!(error instanceof BucketAlreadyOwnedByYou)) throw error;
  } finally {
    client.destroy();
  }
}
