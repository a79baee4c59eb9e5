import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { type Command, Option } from 'commander';
import { UsageError } from '../../../errors.js';
import { JOB_DEFAULTS } from '../../../inventory/build-job.js';
import type { Configuration } from '../../../inventory/configuration.js';
import { DEFAULT_FIELDS, FIELDS, VERSION_FIELDS } from '../../../inventory/fields.js';
import { isS3, parseLocation, splitS3Url } from '../../../storage/location.js';
import { examples, jsonOption } from '../../options.js';
import { printable, printJson } from '../../terminal.js';
import { formatTime, withInventory } from '../../with-inventory.js';
import { addContentOptions, choice, type JobFlags } from '../job-options.js';
import { warnOfMissingRoles } from './named.js';

interface Flags extends JobFlags {
  bucket: string;
  inventoryConfiguration?: string;
  to?: string;
  source?: string;
  frequency?: 'daily' | 'weekly';
  cron?: string;
  sseS3?: boolean;
  sseKmsKeyId?: string;
  deadlineHours?: number;
  disabled?: boolean;
  json?: boolean;
}

const FIELD_SETS = {
  default: [...DEFAULT_FIELDS],
  all: FIELDS.slice(2).flatMap(({ name }) => (VERSION_FIELDS.includes(name) ? [] : name)),
};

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
  addContentOptions(command)
    .option('--deadline-hours <n>', "fail after this long (default: the workers' setting)", Number)
    .option('--sse-s3', 'have the destination encrypt the report with its own key')
    .addOption(new Option('--sse-kms-key-id <key>', 'have it encrypt with this KMS key').conflicts('sseS3'))
    .option('--disabled', 'keep the configuration, but do not run it')
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake inventory schedule put --bucket photos --id daily --to s3://reports/inventory',
        'stocktake inventory schedule put --bucket photos --inventory-configuration file://daily.json',
      ),
    )
    .action(run);
}

async function run({ bucket, json, ...flags }: Flags): Promise<void> {
  const wanted = flags.inventoryConfiguration
    ? await fromJson(flags.inventoryConfiguration, flags)
    : fromFlags(flags);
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

type ContentFlags = Omit<Flags, 'bucket' | 'json'>;

/** `put` checks what this gives. */
async function fromJson(given: string, flags: ContentFlags): Promise<Configuration> {
  const { inventoryConfiguration: _, id, source, ...others } = flags;
  if (Object.keys(others).length > 0)
    throw new UsageError('With --inventory-configuration, give only --bucket, --id and --source as flags.');
  let parsed: Configuration & { InventoryConfiguration?: Configuration };
  try {
    const inline = given.trimStart().startsWith('{');
    const content = inline
      ? given
      : given === '-'
        ? text(process.stdin)
        : readFile(given.replace(/^file:\/\//, ''), 'utf8');
    parsed = { ...JSON.parse((await content).trim()) };
  } catch (error) {
    throw new UsageError(`Cannot read the configuration: ${(error as Error).message}`);
  }
  // `aws s3api get-bucket-inventory-configuration` wraps it.
  const configuration = parsed.InventoryConfiguration ?? parsed;
  if (id && configuration.Id !== id)
    throw new UsageError(`--id is "${id}", but the configuration's Id is "${configuration.Id}".`);
  return source ? { ...configuration, Source: source } : configuration;
}

function fromFlags(flags: ContentFlags): Configuration {
  const { to, fields = 'default', cron, frequency, prefix, sseS3, sseKmsKeyId } = flags;
  if (!to) throw new UsageError("Give --to, or AWS's JSON in --inventory-configuration.");
  const location = parseLocation(to);
  const s3 = isS3(location) ? splitS3Url(location.url) : undefined;
  return {
    Id: flags.id ?? JOB_DEFAULTS.id,
    IsEnabled: !flags.disabled,
    IncludedObjectVersions: flags.versions === 'all' ? 'All' : 'Current',
    Schedule: cron ? { Cron: cron } : { Frequency: frequency === 'weekly' ? 'Weekly' : 'Daily' },
    Filter: prefix ? { Prefix: prefix } : undefined,
    OptionalFields: typeof fields === 'string' ? FIELD_SETS[fields] : fields,
    Destination: {
      S3BucketDestination: {
        Bucket: s3 ? `arn:aws:s3:::${s3.bucket}` : pathToFileURL(location.url).href,
        Format: flags.format === 'parquet' ? 'Parquet' : 'CSV',
        Prefix: s3?.prefix.slice(0, -1) || undefined,
        Encryption: sseKmsKeyId ? { SSEKMS: { KeyId: sseKmsKeyId } } : sseS3 ? { SSES3: {} } : undefined,
      },
    },
    Source: flags.source,
    SkipMissingFields: typeof fields === 'string' || undefined,
    Incremental: flags.incremental,
    Concurrency: flags.concurrency,
    RowsPerSecond: flags.rowsPerSecond,
    DeadlineHours: flags.deadlineHours,
  };
}
