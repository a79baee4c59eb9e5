import type { Command } from 'commander';
import { UsageError } from '../base/errors.js';
import { collectGarbageLessOften } from '../base/heap.js';
import { type DiskUsageOptions, diskUsage, type UnfinishedUploads } from '../client/disk-usage.js';
import { VERSIONS } from '../report-format/manifest.js';
import { choice, examples, jsonOption, positiveInteger } from './common/options.js';
import { addS3Options } from './common/s3-options.js';
import { formatCount, formatTime, printable, printError, printTable, right } from './common/terminal.js';
import { formatBytes, watched } from './report/reading.js';
import {
  addSummaryOptions,
  type Breakdowns,
  printSummary,
  type SummaryFlags,
  summaryOptions,
} from './report/summary.js';

type Flags = SummaryFlags & Omit<DiskUsageOptions, keyof SummaryFlags> & { source?: string };

export function define(command: Command): void {
  command
    .argument('[source]', 'an s3://bucket[/prefix], a postgres:// URL, or a name from stocktake.yaml')
    .option('--source <source>', 'the same, as a flag')
    .option('--bucket <name>', 'the bucket, if the source has several');
  addSummaryOptions(command)
    .addOption(jsonOption())
    .addOption(choice('--versions <which>', 'which versions to count (default: current)', VERSIONS))
    .option('--concurrency <n>', 'readers at once', positiveInteger)
    .option('--rows-per-second <n>', 'a limit on objects read', positiveInteger)
    .option(
      '--requests-per-second <n>',
      'a limit on requests to list the objects of an S3 source',
      positiveInteger,
    )
    .option('--temp-dir <directory>', "where the list of objects is kept meanwhile (default: the system's)");
  addS3Options(command, '', 'For an s3:// source:')
    .addHelpText(
      'after',
      examples(
        'stocktake du s3://photos',
        'stocktake du s3://photos/2026/ --depth 2 --versions all --endpoint http://localhost:9000',
        'stocktake du postgres://reader@db.example.com/postgres --bucket avatars --price 0.021',
      ),
    )
    .action(run);
}

async function run(source: string | undefined, { price, ...flags }: Flags): Promise<void> {
  if (source && flags.source)
    throw new UsageError('Give the source as an argument or with --source, not both.');
  const shown = { ...flags, price };
  collectGarbageLessOften();
  const usage = await watched((watcher) =>
    diskUsage(source ?? flags.source, { ...flags, ...summaryOptions(shown), ...watcher }),
  );
  const { uploads, hasUncountedVersions } = usage;
  await printSummary(usage, shown, uploads && breakdownsOf(uploads));
  if (flags.json) return;
  if (uploads && !flags.csv) printUploads(uploads);
  else if (uploads?.note) printError(describeUploads(uploads).join('\n'));
  if (hasUncountedVersions)
    printError('This bucket keeps old versions. To count them too, add --versions all.');
}

/** What is unknown is an empty cell. */
function breakdownsOf({ count, bytes, byAge }: UnfinishedUploads): Breakdowns {
  return {
    uploads: [{ name: null, objects: count, bytes }],
    uploadAge: byAge.map((group) => ({ ...group, objects: group.count })),
  };
}

function printUploads(uploads: UnfinishedUploads): void {
  console.log(['', ...describeUploads(uploads).map(printable)].join('\n'));
  if (uploads.byAge.length === 0) return;
  console.log();
  printTable(
    ['Upload began', 'Uploads', 'Size'],
    uploads.byAge.map(({ name, count, bytes }) => [
      name ? `${name} ago` : '(unknown)',
      count,
      right(formatBytes(bytes)),
    ]),
  );
}

function describeUploads({ count, bytes, complete, oldest, note }: UnfinishedUploads): string[] {
  if (count === 0) return ['The store lists no unfinished multipart uploads.'];
  const size = bytes === null ? 'of unknown size' : `with ${formatBytes(bytes)} that is not counted above`;
  const amount = count === null ? 'unknown' : `${complete ? '' : 'at least '}${formatCount(count)}, ${size}`;
  return [
    `Unfinished multipart uploads: ${amount}.`,
    oldest && `The oldest began at ${formatTime(oldest.toISOString())}.`,
    note,
  ].filter((line) => line !== undefined);
}
