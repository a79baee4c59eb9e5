import { type Command, InvalidArgumentError, Option } from 'commander';
import prettyBytes from 'pretty-bytes';
import { PermanentError } from '../../base/errors.js';
import { openReport, type ReportReader } from '../../client/reports.js';
import type { Watcher } from '../../reports/options.js';
import { s3OptionsOf } from '../../storage/location.js';
import type { S3Options } from '../../storage/s3-options.js';
import { interruptSignal } from '../common/interrupt.js';
import { jsonOption, upTo } from '../common/options.js';
import type { Progress } from '../common/progress.js';
import { addS3Options } from '../common/s3-options.js';
import { type OutputOptions, printError } from '../common/terminal.js';

export const MANIFEST_HELP =
  "a manifest.json, or a configuration's folder for its newest report; s3:// or a path";

export const FOLDER_HELP = "a configuration's folder, such as inventory/photos/default; s3:// or a path";

/** Quick commands finish without showing any progress. */
const QUIET_MS = 500;

export interface ReadingFlags extends S3Options, OutputOptions {
  memory?: number;
  tempDir?: string;
}

/** Adds the options of every command that reads a report's rows. */
export function addReadingOptions(command: Command): Command {
  return addS3Options(command)
    .option(
      '--memory <size>',
      'memory to use before spilling to disk (default: up to 2GB, by the command)',
      memorySize,
    )
    .option('--temp-dir <directory>', "where downloads and spilled data go (default: the system's)")
    .addOption(jsonOption());
}

export interface GroupingFlags {
  prefix?: string;
  depth: number;
}

export function addGroupingOptions(command: Command, leastDepth = 1): Command {
  const depth = (text: string): number => (text === `${leastDepth}` ? leastDepth : upTo(1000)(text));
  return command
    .option('--prefix <prefix>', 'count only keys that begin with this')
    .option('--depth <n>', 'how many folders deep to group', depth, 1);
}

export function folderLabel(prefix: string): string {
  return prefix || '(top level)';
}

export function readsOption(): Option {
  return new Option('--reads <folder>', 'where the last reads are kept (default: beside the reports)');
}

export async function open(target: string, flags: ReadingFlags): Promise<ReportReader> {
  const { memory, tempDir } = flags;
  const report = await openReport(target, { ...s3OptionsOf(flags), memory, tempDir });
  for (const folder of report.passedOver) printError(`Passed over ${folder}, which is dated in the future.`);
  return report;
}

/** Runs `work` with a progress line, which it may end early to print, and stops it on Ctrl-C. */
export async function watched<T>(
  work: (watcher: Watcher, endProgress: () => void) => Promise<T>,
): Promise<T> {
  const { startProgress } = await import('../common/progress.js');
  const signal = interruptSignal();
  let showFrom = Date.now() + QUIET_MS;
  let progress: Progress | undefined;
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

export function formatBytes(bytes: number | null): string {
  return bytes === null ? '' : prettyBytes(bytes, { binary: true });
}

export function formatGrowth(bytes: number | null): string {
  return bytes === null ? '' : prettyBytes(bytes, { binary: true, signed: true }).trim();
}

function memorySize(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([MG])(?:i?B)?$/i.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * (unit?.toUpperCase() === 'G' ? 2 ** 30 : 2 ** 20));
  if (bytes >= 2 ** 27) return bytes;
  throw new InvalidArgumentError('Give 128MB or more, such as 512MB or 8GB.');
}
