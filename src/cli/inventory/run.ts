import { type Command, Option } from 'commander';
import type { Prefixed } from '../../storage/s3-options.js';
import { addJobOptions, type JobFlags } from '../common/job-options.js';
import { examples, jsonOption, positiveInteger } from '../common/options.js';
import { addS3Options } from '../common/s3-options.js';

export interface RunFlags extends JobFlags, Prefixed<'source'>, Prefixed<'to'> {
  source?: string;
  bucket?: string;
  allBuckets?: boolean;
  to: string;
  requestsPerSecond?: number;
  resume?: boolean;
  restart?: boolean;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description('make one report now; after a kill or Ctrl-C, the same command resumes it')
    .option('--source <source>', 'a postgres:// URL, an s3://bucket, or a name from stocktake.yaml')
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
        'stocktake inventory run --source s3://photos --to s3://reports/inventory --fields all',
      ),
    )
    .action(async (flags: RunFlags) => (await import('./run-action.js')).runInventory(flags));
}
