import { pathToFileURL } from 'node:url';
import { UsageError } from '../../../base/errors.js';
import { JOB_DEFAULTS } from '../../../inventory/job/build.js';
import type { Configuration } from '../../../inventory/job/configuration.js';
import { DEFAULT_FIELDS, FIELDS, VERSION_FIELDS } from '../../../report-format/fields.js';
import { FORMATS } from '../../../report-format/formats.js';
import { isS3, parseLocation, prefixed, s3OptionsOf, splitS3Url } from '../../../storage/location.js';
import type { Prefixed } from '../../../storage/s3-options.js';
import type { ContentFlags } from '../../common/job-options.js';
import { readText } from './read-text.js';

export interface ConfigurationFlags extends ContentFlags, Prefixed<'to'>, Prefixed<'with'> {
  with?: string;
  allBuckets?: boolean;
  grace?: string;
  ignore?: string[];
  force?: boolean;
  inventoryConfiguration?: string;
  to?: string;
  source?: string;
  frequency?: 'daily' | 'weekly';
  cron?: string;
  sseS3?: boolean;
  sseKmsKeyId?: string;
  deadlineHours?: number;
  keep?: number;
  maxLossPercent?: number;
  announce?: boolean;
  disabled?: boolean;
}

const FIELD_SETS = {
  default: [...DEFAULT_FIELDS],
  all: FIELDS.slice(2).flatMap(({ name }) => (VERSION_FIELDS.includes(name) ? [] : name)),
};

/** The configuration that the flags give or lead to. It is `put` that checks it. */
export async function configurationOf(flags: ConfigurationFlags): Promise<Configuration> {
  return flags.inventoryConfiguration ? fromJson(flags.inventoryConfiguration, flags) : fromFlags(flags);
}

async function fromJson(given: string, flags: ConfigurationFlags): Promise<Configuration> {
  const { inventoryConfiguration: _, id, source, ...others } = flags;
  if (Object.keys(others).length > 0)
    throw new UsageError('With --inventory-configuration, give only --bucket, --id and --source as flags.');
  let parsed: Configuration & { InventoryConfiguration?: Configuration };
  try {
    const inline = given.trimStart().startsWith('{');
    const content = inline ? given : await readText(given.replace(/^file:\/\//, ''));
    parsed = { ...JSON.parse(content.trim()) };
  } catch (error) {
    throw new UsageError(`Cannot read the configuration: ${(error as Error).message}`);
  }
  // `aws s3api get-bucket-inventory-configuration` wraps it.
  const configuration = parsed.InventoryConfiguration ?? parsed;
  if (id && configuration.Id !== id)
    throw new UsageError(`--id is "${id}", but the configuration's Id is "${configuration.Id}".`);
  return source ? { ...configuration, Source: source } : configuration;
}

function fromFlags(flags: ConfigurationFlags): Configuration {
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
        Format: FORMATS[flags.format ?? JOB_DEFAULTS.format].manifestName,
        Prefix: s3?.prefix.slice(0, -1) || undefined,
        Encryption: sseKmsKeyId ? { SSEKMS: { KeyId: sseKmsKeyId } } : sseS3 ? { SSES3: {} } : undefined,
      },
    },
    ...prefixed('Destination', s3OptionsOf(flags, 'to')),
    Source: flags.source,
    SkipMissingFields: typeof fields === 'string' || undefined,
    Incremental: flags.incremental,
    Concurrency: flags.concurrency,
    RowsPerSecond: flags.rowsPerSecond,
    DeadlineHours: flags.deadlineHours,
    Keep: flags.keep,
    MaxLossPercent: flags.maxLossPercent,
    Announce: flags.announce,
    Reconcile: reconcileOf(flags),
  };
}

function reconcileOf(flags: ConfigurationFlags): Configuration['Reconcile'] {
  const members = {
    ...prefixed('With', s3OptionsOf(flags, 'with')),
    AllBuckets: flags.allBuckets,
    Grace: flags.grace,
    Ignore: flags.ignore,
    Force: flags.force,
  };
  if (flags.with) return { With: flags.with, ...members };
  if (Object.values(members).some(Boolean))
    throw new UsageError('To schedule a reconciliation, give --with.');
  return undefined;
}
