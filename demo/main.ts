import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../src/base/errors.js';
import { startMinio, startPostgres, startTemporal, startTogether, stopTogether } from '../src/local/index.js';
import { isolateProcess } from '../test/support/environment.js';
import { demoCounters } from './counters.js';
import { DEMO_REPORTS, demoInventory } from './inventory.js';
import { demoReconcile } from './reconcile.js';

const dir = await mkdtemp(join(tmpdir(), 'stocktake-demo-'));
try {
  console.log('Starting PostgreSQL, Temporal and MinIO on this machine...');
  const [postgres, temporal, minio] = await startTogether([
    startPostgres({ dir: join(dir, 'postgres'), settings: { fsync: false } }),
    startTemporal({ dir: join(dir, 'temporal') }),
    startMinio({ dir: join(dir, 'minio') }),
  ]);
  try {
    isolateProcess({ STOCKTAKE_DATA_DIR: dir, TEMPORAL_ADDRESS: temporal.address });
    await demoInventory(postgres.url);
    await demoReconcile(postgres.url, minio.env);
    await demoCounters(postgres.url);
  } finally {
    await stopTogether([postgres, temporal, minio]);
  }
  console.log(
    `\nTry next:\n\n  npx stocktake report summary ${DEMO_REPORTS}\n  npx stocktake report bill ${DEMO_REPORTS} --month ${new Date().toISOString().slice(0, 7)}\n`,
  );
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await rm(dir, { recursive: true, force: true });
}
