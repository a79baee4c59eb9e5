import { type Command, InvalidArgumentError } from 'commander';
import prettyBytes from 'pretty-bytes';
import { PermanentError } from '../../errors.js';
import type { Report } from '../../reports/report.js';
import type { Watcher } from '../../reports/workspace.js';
import type { Location } from '../../storage/storage.js';
import { interruptSignal } from '../interrupt.js';
import { jsonOption, positiveInteger } from '../options.js';
import { formatCount } from '../terminal.js';

export const MANIFEST_HELP =
  "a manifest.json, or a configuration's folder for its newest report; s3:// or a path";

export interface ReadingFlags {
  json?: boolean;
  memory?: number;
  tempDir?: string;
}

/** Quick commands finish without showing any progress. */
const QUIET_MS = 500;

/** Adds the options of every command that reads a report's rows. */
export function addReadingOptions(command: Command): Command {
  return command
    .option(
      '--memory <size>',
      'memory to use before spilling to disk (default: 2GB, or half of what there is)',
      memorySize,
    )
    .option('--temp-dir <directory>', "where downloads and spilled data go (default: the system's)")
    .addOption(jsonOption());
}

export async function locate(target: string): Promise<Location> {
  return (await import('../../storage/location.js')).parseLocation(target);
}

export async function open(target: string): Promise<Report> {
  return (await import('../../reports/report.js')).openReport(await locate(target));
}

/** Runs `work` with a progress line, which it may end early to print, and stops it on Ctrl-C. */
export async function watched<T>(
  work: (watcher: Watcher, endProgress: () => void) => Promise<T>,
): Promise<T> {
  const { startProgress } = await import('../progress.js');
  const signal = interruptSignal();
  let showFrom = Date.now() + QUIET_MS;
  let progress: ReturnType<typeof startProgress> | undefined;
  const onProgress = (text: string, fraction?: number): void => {
    if (Date.now() < showFrom) return;
    progress ??= startProgress(text);
    progress.update(text, fraction);
  };
  const endProgress = (): void => {
    showFrom = Infinity;
    progress?.stop();
  };
  try {
    return await work({ signal, onProgress }, endProgress);
  } catch (error) {
    throw signal.aborted ? new PermanentError('Interrupted.') : error;
  } finally {
    endProgress();
  }
}

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatBytes(bytes: number | null): string {
  return bytes === null ? '' : prettyBytes(bytes, { binary: true });
}

/** Parses a whole number from 1 to `limit`. */
export function upTo(limit: number): (text: string) => number {
  return (text) => {
    const value = positiveInteger(text);
    if (value > limit) throw new InvalidArgumentError(`The most is ${limit}.`);
    return value;
  };
}

function memorySize(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([MG])(?:i?B)?$/i.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * (unit?.toUpperCase() === 'G' ? 2 ** 30 : 2 ** 20));
  if (bytes >= 2 ** 27) return bytes;
  throw new InvalidArgumentError('Give 128MB or more, such as 512MB or 8GB.');
}
