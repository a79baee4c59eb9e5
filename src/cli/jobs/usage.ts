import type { Command } from 'commander';
import type { UsageQuery } from '../../inventory/job/summary.js';
import { csvOption, examples, jsonOption, positiveInteger } from '../common/options.js';
import { type OutputOptions, printRecords } from '../common/terminal.js';
import { withInventory } from '../common/with-inventory.js';

const COLUMNS = [
  'endedAt',
  'bucket',
  'id',
  'owner',
  'outcome',
  'objects',
  'objectBytes',
  'reportBytes',
] as const;

export function define(command: Command): void {
  command
    .option('--bucket <name>', 'only jobs of this bucket')
    .option('--owner <name>', "only jobs of this owner's buckets")
    .option('--since <time>', 'jobs that ended from this time: 2027-01-01, 30d or ISO 8601')
    .option('--until <time>', 'up to this time, and not including it')
    .option('--limit <n>', 'only the latest so many', positiveInteger)
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake jobs usage --since 2027-01-01 --until 2027-02-01 --csv'))
    .action(run);
}

async function run({ json, csv, ...query }: UsageQuery & OutputOptions): Promise<void> {
  const records = await withInventory((inventory) => inventory.jobs.usage(query));
  await printRecords(records, COLUMNS, { json, csv }, 'No job that matches has ended.');
}
