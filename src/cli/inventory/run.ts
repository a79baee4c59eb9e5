import { type Command, Option } from 'commander';
import prettyBytes from 'pretty-bytes';
import { UsageError } from '../../base/errors.js';
import { collectGarbageLessOften } from '../../base/heap.js';
import { type InventoryOptions, type InventoryResult, runInventory } from '../../client/run-inventory.js';
import { interruptSignal } from '../common/interrupt.js';
import { addJobOptions } from '../common/job-options.js';
import { examples, jsonOption, positiveInteger } from '../common/options.js';
import { type Progress, startProgress } from '../common/progress.js';
import { showStatus } from '../common/progress-line.js';
import { addS3Options } from '../common/s3-options.js';
import { counted, formatCount, printable, printError, printJson } from '../common/terminal.js';

type RunFlags = InventoryOptions & { json?: boolean; fileSize?: number };

export function define(command: Command): void {
  command
    .description('make one report now; after a kill or Ctrl-C, the same command resumes it')
    .argument('[source]', 'a postgres:// URL, an s3://bucket, or a name from stocktake.yaml')
    .option('--source <source>', 'the same, as a flag')
    .option('--bucket <name>', 'the bucket to list')
    .addOption(new Option('--all-buckets', 'make a report of each bucket').conflicts('bucket'))
    .option('--to <destination>', 'a directory, or s3://bucket/prefix', './inventory');
  addS3Options(command, 'source');
  addS3Options(command, 'to');
  addJobOptions(command)
    .option('--requests-per-second <n>', 'a limit on list requests to an S3 source', positiveInteger)
    .addOption(
      new Option('--resume', 'resume an unfinished job even if it is over 12 hours old').conflicts('restart'),
    )
    .option('--restart', 'drop an unfinished job and start afresh')
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake inventory run --source postgres://reader@db.example.com/meta --bucket photos',
        'stocktake inventory run s3://photos --to s3://reports/inventory --fields all',
      ),
    )
    .action(run);
}

async function run(source: string | undefined, { json, fileSize, ...flags }: RunFlags): Promise<void> {
  if (source && flags.source)
    throw new UsageError('Give the source as an argument or with --source, not both.');
  const results: InventoryResult[] = [];
  let line: { job: string; progress: Progress } | undefined;
  const endLine = (): void => {
    line?.progress.stop();
    line = undefined;
  };
  try {
    await runInventory({
      ...flags,
      fileBytes: fileSize,
      source: source ?? flags.source,
      signal: interruptSignal('Stopped. The same command resumes the job.'),
      // Each look costs Temporal a little, so a log gets fewer than a terminal.
      progressIntervalMs: process.stderr.isTTY ? 500 : 4500,
      onProgress(status) {
        if (line?.job !== status.job) {
          endLine();
          collectGarbageLessOften();
          line = { job: status.job, progress: startProgress(`${status.bucket}: Plan`) };
        } else showStatus(line.progress, status.bucket, status);
      },
      onNotice(notice) {
        endLine();
        printError(notice);
      },
      onResult(result) {
        endLine();
        results.push(result);
        printNotes(result);
        if (!json) printResult(result);
      },
    });
  } finally {
    endLine();
    if (json && results.length > 0) printJson(flags.allBuckets ? results : results[0]);
  }
}

function printNotes({ asOf, reusedObjects, warning }: InventoryResult): void {
  if (asOf) printError(`The source is a standby, so the report is as of ${asOf}.`);
  if (reusedObjects) printError(`${formatCount(reusedObjects)} objects were in files that had not changed.`);
  if (warning) printError(warning);
}

function printResult({ objects, files, reportBytes, manifest, seconds }: InventoryResult): void {
  const size = `${counted(files, 'file')}, ${prettyBytes(reportBytes)}`;
  console.log(`${counted(objects, 'object')} (${size}) in ${seconds.toFixed(1)} s\n${printable(manifest)}`);
}
