import { type Command, Option } from 'commander';
import { addJobOptions, type JobFlags } from '../common/job-options.js';
import { examples, jsonOption, positiveInteger } from '../common/options.js';

export interface RunFlags extends JobFlags {
  source?: string;
  bucket?: string;
  allBuckets?: boolean;
  to: string;
  sourceEndpoint?: string;
  sourceProfile?: string;
  requestsPerSecond?: number;
  toEndpoint?: string;
  toProfile?: string;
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
  addJobOptions(command)
    .option('--source-endpoint <url>', "an S3 source's store, if not AWS_ENDPOINT_URL")
    .option('--source-profile <name>', 'the AWS profile for an S3 source')
    .option('--requests-per-second <n>', 'a limit on list requests to an S3 source', positiveInteger)
    .option('--to-endpoint <url>', "the destination's store, if not AWS_ENDPOINT_URL")
    .option('--to-profile <name>', 'the AWS profile for the destination')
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
