import { type Command, InvalidArgumentError } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { Report } from '../../reports/report.js';
import { parseLocation } from '../../storage/location.js';
import type { S3Options } from '../../storage/s3-options.js';
import { jsonOption } from '../common/options.js';
import { addS3Options } from '../common/s3-options.js';

export const MANIFEST_HELP =
  "a manifest.json, or a configuration's folder for its newest report; s3:// or a path";

export interface ReadingFlags extends S3Options {
  json?: boolean;
  memory?: number;
  tempDir?: string;
}

/** Adds the options of every command that reads a report's rows. */
export function addReadingOptions(command: Command): Command {
  return addS3Options(command)
    .option(
      '--memory <size>',
      'memory to use before spilling to disk (default: 2GB, or half of what there is)',
      memorySize,
    )
    .option('--temp-dir <directory>', "where downloads and spilled data go (default: the system's)")
    .addOption(jsonOption());
}

export async function open(target: string, s3: S3Options): Promise<Report> {
  return (await import('../../reports/report.js')).openReport(parseLocation(target, s3));
}

export function formatBytes(bytes: number | null): string {
  return bytes === null ? '' : prettyBytes(bytes, { binary: true });
}

function memorySize(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([MG])(?:i?B)?$/i.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * (unit?.toUpperCase() === 'G' ? 2 ** 30 : 2 ** 20));
  if (bytes >= 2 ** 27) return bytes;
  throw new InvalidArgumentError('Give 128MB or more, such as 512MB or 8GB.');
}
