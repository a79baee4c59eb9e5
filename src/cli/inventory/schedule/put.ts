import { type Command, InvalidArgumentError, Option } from 'commander';
import { addContentOptions } from '../../common/job-options.js';
import { choice, examples, jsonOption, positiveInteger } from '../../common/options.js';
import { addReconcileOptions } from '../../common/reconciled.js';
import { addS3Options } from '../../common/s3-options.js';
import { formatTime, printable, printJson } from '../../common/terminal.js';
import { withInventory } from '../../common/with-inventory.js';
import { type ConfigurationFlags, configurationOf } from './configuration-flags.js';
import { warnOfMissingRoles } from './named.js';

export function define(command: Command): void {
  command
    .requiredOption('--bucket <name>', 'the bucket to list')
    .option('--inventory-configuration <json>', "AWS's JSON, a file of it, or - for standard input")
    .option('--to <destination>', 's3://bucket/prefix, or a directory that all workers share')
    .option('--source <name>', "a source in the workers' stocktake.yaml (default: their STOCKTAKE_SOURCE)")
    .addOption(
      choice('--frequency <when>', 'at 00:00 UTC; weekly is on Sunday (default: daily)', ['daily', 'weekly']),
    )
    .addOption(new Option('--cron <expression>', 'such as "30 2 * * *", in UTC').conflicts('frequency'));
  addS3Options(command, 'to');
  addContentOptions(command)
    .option('--deadline-hours <n>', "fail after this long (default: the workers' setting)", Number)
    .option('--keep <n>', 'after each success, remove all but this many reports', positiveInteger)
    .option(
      '--max-loss-percent <n>',
      "hold earlier reports after a greater loss of objects or bytes (default: the workers' setting, 50)",
      percentage,
    )
    .option('--announce', 'call the webhook for each finished report too')
    .option('--sse-s3', 'have the destination encrypt the report with its own key')
    .addOption(new Option('--sse-kms-key-id <key>', 'have it encrypt with this KMS key').conflicts('sseS3'))
    .option('--disabled', 'keep the configuration, but do not run it')
    .addOption(jsonOption())
    .optionsGroup('To reconcile, instead of making a report:')
    .option('--with <location>', 'where the objects are: s3://bucket or s3://bucket/folder')
    .option('--all-buckets', "all of Supabase's buckets; --bucket then only names the configuration");
  addReconcileOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake inventory schedule put --bucket photos --id daily --to s3://reports/inventory --keep 30',
        'stocktake inventory schedule put --bucket photos --inventory-configuration file://daily.json',
        'stocktake inventory schedule put --bucket uploads --id orphans --with s3://media --to s3://reports',
      ),
    )
    .action(run);
}

async function run({
  bucket,
  json,
  ...flags
}: ConfigurationFlags & { bucket: string; json?: boolean }): Promise<void> {
  const wanted = await configurationOf(flags);
  const { configuration, nextRunAt, missingRoles } = await withInventory(({ configurations }) =>
    configurations.put(bucket, wanted),
  );
  const next = nextRunAt
    ? `It next runs at ${formatTime(nextRunAt)}.`
    : `It ${configuration.IsEnabled ? 'has no next run' : 'is disabled'}.`;
  if (json) printJson(configuration);
  else console.log(printable(`Saved configuration "${configuration.Id}" of ${bucket}. ${next}`));
  warnOfMissingRoles(missingRoles);
}

function percentage(text: string): number {
  const value = Number(/^(\d+(?:\.\d+)?) ?%?$/.exec(text)?.[1]);
  if (value <= 100) return value;
  throw new InvalidArgumentError('Give a number from 0 to 100.');
}
