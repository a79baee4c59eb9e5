import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import {
  type S3Env,
  startMemcached,
  startMinio,
  startPostgres,
  startTemporal,
  startTogether,
  stopTogether,
} from '../../src/local/index.js';
import { reservePort } from './ports.js';

/** Global setup: the servers that all integration tests share. */
export default async function setup(project: TestProject) {
  const root = await mkdtemp(join(tmpdir(), 'stocktake-servers-'));
  const servers = await startTogether([
    startTemporal({ dir: join(root, 'temporal'), port: await reservePort() }),
    // Autovacuum would change the planner's estimates at a moment of its own choosing.
    startPostgres({ dir: join(root, 'postgres'), settings: { fsync: 'off', autovacuum: 'off' } }),
    startMemcached(),
    startMinio({ dir: join(root, 'minio'), kmsKeyId: 'test-key' }),
  ]);
  const [temporal, postgres, memcached, minio] = servers;
  project.provide('servers', {
    temporal: temporal.address,
    postgres: postgres.url,
    memcached: memcached.address,
    s3: minio.env,
  });
  return async () => {
    await stopTogether(servers);
    await rm(root, { recursive: true, force: true });
  };
}

declare module 'vitest' {
  interface ProvidedContext {
    servers: { temporal: string; postgres: string; memcached: string; s3: S3Env };
  }
}
