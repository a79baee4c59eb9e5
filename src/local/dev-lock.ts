import { mkdir, rm } from 'node:fs/promises';
import { PermanentError } from '../base/errors.js';
import { devPath, ENV_FILE, runningDevEnv } from './dev-state.js';
import { takeLock } from './lock.js';
import { writePrivateFile } from './secrets.js';

/** Makes this process the only `stocktake dev` of the data directory. Returns what gives that up. */
export async function claimDevDirectory(dataDir: string): Promise<() => Promise<void>> {
  const taken = new PermanentError(
    `"stocktake dev" is already running on ${dataDir}. Stop it, or set STOCKTAKE_DATA_DIR to another directory.`,
  );
  if (await runningDevEnv(dataDir)) throw taken;
  await mkdir(devPath(dataDir), { recursive: true, mode: 0o700 });
  // The lock lapses while a laptop sleeps. By then the check above keeps others out.
  const unlock = await takeLock(devPath(dataDir, 'lock'));
  if (!unlock) throw taken;

  const withdraw = (): Promise<void> => rm(devPath(dataDir, ENV_FILE), { force: true });
  await withdraw();
  await writePrivateFile(devPath(dataDir, 'pid'), String(process.pid));
  return async () => {
    await withdraw();
    await unlock();
  };
}
