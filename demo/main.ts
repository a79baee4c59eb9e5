import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../src/base/errors.js';
import { startPostgres, startTemporal, startTogether, stopTogether } from '../src/local/index.js';
import { isolateProcess } from '../test/support/environment.js';
import { demoCounters } from './counters.js';
import { DEMO_REPORTS, demoInventory } from './inventory.js';

const dir = await mkdtemp(join(tmpdir(), 'stocktake-demo-'));
try {
  console.log('Starting PostgreSQL and Temporal on this machine...');
  const [postgres, temporal] = await startTogether([
    startPostgres({ dir: join(dir, 'postgres'), settings: { fsync: false } }),
    startTemporal({ dir: join(dir, 'temporal') }),
  ]);
  try {
    isolateProcess({ STOCKTAKE_DATA_DIR: dir, TEMPORAL_ADDRESS: temporal.address });
    await demoInventory(postgres.url);
    await demoCounters(postgres.url);
  } finally {
    await stopTogether([postgres, temporal]);
  }
  console.log(`\nTry next:\n\n  npx stocktake report summary ${DEMO_REPORTS}\n`);
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await rm(dir, { recursive: true, force: true });
}
