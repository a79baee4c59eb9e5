import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, PermanentError } from '../../base/errors.js';
import { takeLock } from '../../local/lock.js';
import { hasTemporalDatabase, startTemporal } from '../../local/temporal.js';
import type { Settings } from '../../settings/settings.js';
import { loadTemporalConfig, type TemporalConfig } from '../../temporal/config.js';
import { dataFolder } from '../data-directory.js';

/** What to do about an unfinished run of the same job. `auto` resumes it unless it is old. */
export type Rerun = 'auto' | 'resume' | 'restart';

/** What every part of a one-shot run is told by its caller. */
export interface RunControls {
  settings: Settings;
  rerun: Rerun;
  /** Stops the worker and leaves the job to be resumed. */
  signal: AbortSignal;
  say(notice: string): void;
}

export interface RunTemporal {
  config: TemporalConfig;
  /** Whether others can see its jobs. */
  shared: boolean;
  /** With `finished`, nothing is left to resume, and a private server's database is removed. */
  release(finished: boolean): Promise<void>;
}

/**
 * The configured Temporal server, or else a private one. Each `name` has its own, so that runs which share a data
 * directory do not depend on each other's lifetime. A job that began on a private server is resumed there.
 */
export async function temporalForRun(name: string, controls: RunControls): Promise<RunTemporal> {
  const { settings, rerun, say } = controls;
  const config = loadTemporalConfig();
  const { address } = config.connectionOptions;
  const configured = { config, shared: true, release: async () => {} };
  const dir = join(settings.dataDir, 'runs', name);
  if (address && !hasTemporalDatabase(dir)) return configured;

  const unlock = await takeLock(join(await dataFolder(settings, 'runs'), `${name}.lock`));
  if (!unlock)
    throw new PermanentError(
      'This job is already running from the same data directory. Let it finish, or stop it.',
    );
  const release = async (finished: boolean): Promise<void> => {
    if (finished) await rm(dir, { recursive: true, force: true });
    await unlock();
  };

  let resuming = hasTemporalDatabase(dir);
  try {
    if (resuming && rerun === 'restart') {
      await rm(dir, { recursive: true });
      resuming = false;
      say('Starting afresh. The unfinished job is dropped.');
    }
    if (address && !resuming) return await unlock().then(() => configured);
    if (address)
      say(`The unfinished job is in ${dir}, so it goes on there. To use ${address}, add --restart.`);
    await mkdir(dir, { recursive: true, mode: 0o700 });
    const server = await startTemporal({ dir });
    return {
      config: { connectionOptions: { address: server.address } },
      shared: false,
      release: (finished) => server.stop().then(() => release(finished)),
    };
  } catch (error) {
    await release(!resuming);
    if (!resuming) throw error;
    throw new PermanentError(
      `Cannot open the unfinished job in ${dir}. If its database is damaged, add --restart to start afresh.\n${messageOf(error)}`,
    );
  }
}
