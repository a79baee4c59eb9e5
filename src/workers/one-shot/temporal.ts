import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { lock } from 'proper-lockfile';
import { PermanentError } from '../../base/errors.js';
import { startTemporal } from '../../local/temporal.js';
import { loadTemporalConfig, type TemporalConfig } from '../../temporal/config.js';

export interface RunTemporal {
  config: TemporalConfig;
  /** Whether others can see its jobs. */
  shared: boolean;
  /** With `finished`, nothing is left to resume, and a private server's database is removed. */
  release(finished: boolean): Promise<void>;
}

/** A killed run's lock lapses after this long. Its server has gone by then. */
const LOCK_STALE_MS = 4000;

/**
 * The configured Temporal server, or else a private one with its database in `dir`. Each job has its own,
 * so that runs which share a data directory do not depend on each other's lifetime.
 */
export async function temporalForRun(dir: string): Promise<RunTemporal> {
  const config = loadTemporalConfig();
  if (config.connectionOptions.address && !existsSync(dir))
    return { config, shared: true, release: async () => {} };

  await mkdir(dir, { recursive: true, mode: 0o700 });
  const unlock = await lock(dir, {
    realpath: false,
    stale: LOCK_STALE_MS,
    update: 1000,
    retries: { retries: 24, factor: 1, minTimeout: 250 },
    // A machine that sleeps fails to refresh the lock. That is no reason to abandon the job.
    onCompromised: () => {},
  }).catch((error) => {
    if (error.code !== 'ELOCKED') throw error;
    throw new PermanentError(
      'This job is already running from the same data directory. Let it finish, or stop it.',
    );
  });
  const server = await startTemporal({ dir });
  return {
    config: { connectionOptions: { address: server.address } },
    shared: false,
    async release(finished) {
      await server.stop();
      if (finished) await rm(dir, { recursive: true, force: true });
      await unlock().catch(() => {});
    },
  };
}
