import type { Command } from 'commander';
import { UsageError } from '../../base/errors.js';
import type { Cold, ColdOptions, ColdTotals } from '../../client/reports.js';
import { describeSpan } from '../../reports/reads/log-coverage.js';
import { examples, upTo } from '../common/options.js';
import { counted, printable, printCsv, printJson, printTable, right } from '../common/terminal.js';
import { addListOptions, describeList, type ListFlags } from './key-list.js';
import { describePrices, formatCost } from './prices.js';
import {
  addReadingOptions,
  folderLabel,
  formatBytes,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  readsOption,
  watched,
} from './reading.js';
import { addSummaryOptions, type SummaryFlags, summaryOptions } from './summary.js';

interface Flags extends ReadingFlags, SummaryFlags, ListFlags {
  days: number;
  maxSilence?: string;
  force?: boolean;
  reads?: string;
}

const MAX_DAYS = 36_500;

export function define(command: Command): void {
  command
    .description('show and list the objects that were neither read nor modified for some days')
    .argument('<manifest>', MANIFEST_HELP)
    .requiredOption(
      '--days <n>',
      'how many days; the logs given to report reads must cover them',
      upTo(MAX_DAYS),
    );
  addListOptions(addSummaryOptions(command))
    .option(
      '--max-silence <duration>',
      'how long the logs may have no request, such as 3d (default: by their traffic)',
    )
    .option('--force', 'answer even if hardly any read names a key of the report')
    .addOption(readsOption());
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report cold inventory/photos/default --days 90',
        'stocktake report cold inventory/photos/default --days 365 --prefix uploads/ --output cold.txt',
      ),
    )
    .action(async (target: string, flags: Flags) => {
      const options = await optionsOf(flags);
      const report = await open(target, flags);
      const cold = await watched((watcher) => report.cold({ ...options, ...watcher }));
      if (flags.json) return printJson(cold);
      return flags.csv ? printAsCsv(cold) : print(cold, flags);
    });
}

async function optionsOf(flags: Flags): Promise<ColdOptions> {
  const { days, force, reads, maxSilence, output, format, bucket, skipUnlistable } = flags;
  if (!output && (format !== 'rclone' || bucket || skipUnlistable))
    throw new UsageError('To write a list, give --output, such as --output cold.txt.');
  const { parseDuration } = await import('../../base/times.js');
  return {
    ...summaryOptions(flags),
    days,
    force,
    reads,
    maxSilence: maxSilence === undefined ? undefined : parseDuration(maxSilence),
    list: output ? { path: output, format, bucket, skipUnlistable } : undefined,
  };
}

function groupsOf({ byPrefix, otherPrefixes }: Cold): (ColdTotals & { name: string })[] {
  return otherPrefixes.of.objects > 0 ? [...byPrefix, { ...otherPrefixes, name: '(others)' }] : byPrefix;
}

function print(cold: Cold, { price }: Flags): void {
  const size = cold.bytes === null ? '' : `, ${formatBytes(cold.bytes)}`;
  console.log(
    `${printable(cold.bucket)} at ${cold.time.toISOString()}: ${counted(cold.objects, 'cold object')}${size}\n` +
      `Neither read nor modified from ${describeSpan([+cold.since, +cold.until])}.\n`,
  );
  const share = ({ objects, bytes, of }: ColdTotals): number =>
    of.bytes ? (bytes ?? 0) / of.bytes : objects / of.objects;
  printTable(
    ['Prefix', 'Cold objects', 'Size', 'Cold share', 'A month'],
    groupsOf(cold).map((group) => [
      folderLabel(group.name),
      group.objects,
      right(formatBytes(group.bytes)),
      right(`${(100 * share(group)).toFixed(1)}%`),
      right(formatCost(group.monthlyCost)),
    ]),
  );
  if (cold.monthlyCost !== null)
    console.log(`\nCold objects cost ${formatCost(cold.monthlyCost)} a month, at ${describePrices(price)}.`);
  if (cold.list) console.log(describeList(cold.list));
}

function printAsCsv(cold: Cold): Promise<void> {
  return printCsv(
    ['prefix', 'objects', 'bytes', 'monthlyCost', 'ofObjects', 'ofBytes'],
    groupsOf(cold).map(({ name, objects, bytes, monthlyCost, of }) => [
      name,
      objects,
      bytes,
      monthlyCost,
      of.objects,
      of.bytes,
    ]),
  );
}
