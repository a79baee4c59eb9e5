// Where a one-shot run takes place. This file does not load Temporal's SDK, which takes half a second, so that a
// private server can start meanwhile.
import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { UsageError } from '../../base/errors.js';
import { loadSettings } from '../../settings/settings.js';
import type { Storage } from '../../storage/storage.js';
import { ONE_SHOT_QUEUE_PREFIX } from '../../workflows/job/protocol.js';
import { openStaging } from '../data-directory.js';
import type { InventoryOptions } from './inventory-options.js';
import { type RunControls, type RunTemporal, temporalForRun } from './temporal.js';

export interface RunEnvironment extends RunControls {
  temporal: RunTemporal;
  /** A task queue that only this command, on this machine and data directory, polls. */
  queue: string;
  staging: Storage;
}

export function controlsOf(
  options: Pick<InventoryOptions, 'settings' | 'resume' | 'restart' | 'signal' | 'onNotice'>,
): RunControls {
  if (options.resume && options.restart) throw new UsageError('Give resume or restart, not both.');
  return {
    settings: loadSettings(options.settings),
    rerun: options.restart ? 'restart' : options.resume ? 'resume' : 'auto',
    signal: options.signal ?? new AbortController().signal,
    say: (notice) => options.onNotice?.(notice),
  };
}

/** The same `identity` finds the same environment again, and with it whatever is unfinished there. */
export async function openEnvironment(identity: string, controls: RunControls): Promise<RunEnvironment> {
  const { settings, signal } = controls;
  signal.throwIfAborted();
  const name = shortHash(identity);
  const queue = `${ONE_SHOT_QUEUE_PREFIX}${name}-${shortHash(`${hostname()} ${settings.dataDir}`)}`;
  const staging = await openStaging(settings, queue);
  return { ...controls, queue, staging, temporal: await temporalForRun(name, controls) };
}

function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
