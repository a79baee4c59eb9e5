import { type Command, Option } from 'commander';
import { collectGarbageLessOften } from '../base/heap.js';
import { type ReconcileOptions, reconcile } from '../client/reconcile.js';
import { hasFaults } from '../inventory/job/summary.js';
import { interruptSignal } from './common/interrupt.js';
import { csvOption, examples, jsonOption, positiveInteger } from './common/options.js';
import { type Progress, startProgress } from './common/progress.js';
import { showStatus } from './common/progress-line.js';
import { addReconcileOptions, printReconciled, printTotalsAsCsv, warnOfGaps } from './common/reconciled.js';
import { addS3Options } from './common/s3-options.js';
import { type OutputOptions, printError, printJson } from './common/terminal.js';

type Flags = ReconcileOptions & OutputOptions & { exitCode?: boolean };

export function define(command: Command): void {
  command
    .option(
      '--source <source>',
      'the rows: a postgres:// URL or a name from stocktake.yaml; or another s3://bucket',
    )
    .option('--bucket <name>', "the source's bucket (default: its only one, or all of Supabase's)")
    .requiredOption('--with <location>', 'where the objects are: s3://bucket or s3://bucket/folder');
  addReconcileOptions(command)
    .option('--to <destination>', 'where the lists go: a directory, or s3://bucket/prefix', './reconcile')
    .option('--id <id>', "names the job and its lists' folder (default: default)")
    .option('--exit-code', 'exit with 1 if anything is listed')
    .option('--concurrency <n>', 'readers of each side at once', positiveInteger)
    .option('--rows-per-second <n>', 'a limit on reading each side', positiveInteger)
    .addOption(
      new Option('--resume', 'resume an unfinished job even if it is over 12 hours old').conflicts('restart'),
    )
    .option('--restart', 'drop an unfinished job and start afresh')
    .addOption(jsonOption())
    .addOption(csvOption());
  addS3Options(command, 'source');
  addS3Options(command, 'to')
    .addHelpText(
      'after',
      examples(
        'stocktake reconcile --source postgres://postgres@db.example.com/postgres --with s3://supabase/stub',
        "stocktake reconcile --source uploads --with s3://media/uploads --ignore 'tmp/*'",
        'stocktake reconcile --source s3://old --with s3://new --with-profile new --exit-code',
      ),
    )
    .action(run);
}

async function run({ json, csv, exitCode, ...flags }: Flags): Promise<void> {
  let progress: Progress | undefined;
  const endLine = (): void => {
    progress?.stop();
    progress = undefined;
  };
  const result = await reconcile({
    ...flags,
    signal: interruptSignal('Stopped. The same command resumes the job.'),
    progressIntervalMs: process.stderr.isTTY ? 500 : 4500,
    onProgress(status) {
      if (progress) return showStatus(progress, status.bucket, status);
      collectGarbageLessOften();
      progress = startProgress(`${status.bucket}: Plan`);
    },
    onNotice(notice) {
      endLine();
      printError(notice);
    },
  }).finally(endLine);
  if (json) printJson(result);
  else if (csv) await printTotalsAsCsv(result);
  else printReconciled(result);
  warnOfGaps(result);
  if (exitCode && hasFaults(result)) process.exitCode = 1;
}
