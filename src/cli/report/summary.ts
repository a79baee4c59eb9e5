import type { Command } from 'commander';
import type { Summary, SummaryOptions } from '../../client/reports.js';
import type { NamedTotals, PricedNamedTotals } from '../../reports/folders/summary.js';
import { csvOption, examples, positiveInteger } from '../common/options.js';
import {
  counted,
  type OutputOptions,
  printable,
  printCsv,
  printJson,
  printTable,
  right,
} from '../common/terminal.js';
import { describePrices, formatCost, type PriceFlags, priceOption, warnOfUnusedPrices } from './prices.js';
import {
  addGroupingOptions,
  addReadingOptions,
  folderLabel,
  formatBytes,
  type GroupingFlags,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  watched,
} from './reading.js';

export interface SummaryFlags extends GroupingFlags, PriceFlags, OutputOptions {
  top: number;
}

type Row = NamedTotals & Partial<PricedNamedTotals>;
type Shown = Omit<Summary, 'manifest'>;

/** Rows of the CSV, by the name of their breakdown. What is null is an empty cell. */
export type Breakdowns = Record<string, (Omit<Row, 'objects'> & { objects: number | null })[]>;

export function define(command: Command): void {
  command
    .description('show objects, bytes and cost by prefix, storage class, age, size and version')
    .argument('<manifest>', MANIFEST_HELP);
  addReadingOptions(addSummaryOptions(command))
    .addHelpText(
      'after',
      examples(
        'stocktake report summary inventory/photos/default',
        'stocktake report summary s3://reports/photos/daily --prefix logs/ --depth 2',
        'stocktake report summary inventory/photos/default --price 0.023 --price GLACIER=0.0036',
      ),
    )
    .action(async (target: string, flags: SummaryFlags & ReadingFlags) => {
      const report = await open(target, flags);
      await printSummary(
        await watched((watcher) => report.summarize({ ...summaryOptions(flags), ...watcher })),
        flags,
      );
    });
}

export function addSummaryOptions(command: Command): Command {
  return addGroupingOptions(command)
    .option('--top <n>', 'how many prefixes to show', positiveInteger, 20)
    .addOption(priceOption())
    .addOption(csvOption());
}

export function summaryOptions({ prefix, depth, top, price }: SummaryFlags): SummaryOptions {
  return { prefix, depth, top, ...price };
}

export async function printSummary(summary: Shown, flags: SummaryFlags, moreCsv?: Breakdowns): Promise<void> {
  warnOfUnusedPrices(
    flags.price,
    summary.byStorageClass.map(({ name }) => name),
  );
  const oldCost = summary.versions?.old.monthlyCost ?? undefined;
  if (flags.json) return printJson({ ...summary, oldVersionsMonthlyCost: oldCost });
  if (flags.csv) return printAsCsv(summary, moreCsv);

  const { bucket, time, objects, bytes, monthlyCost, byPrefix, otherPrefixes } = summary;
  const size = bytes === null ? '' : `, ${formatBytes(bytes)}`;
  console.log(`${printable(bucket)} at ${time.toISOString()}: ${counted(objects, 'object')}${size}`);
  const prefixes = byPrefix.map((group) => ({ ...group, name: folderLabel(group.name ?? '') }));
  if (otherPrefixes.objects > 0) prefixes.push({ ...otherPrefixes, name: '(others)' });
  printGroups('Prefix', prefixes, summary);
  printGroups('Storage class', summary.byStorageClass, summary);
  printGroups('Age', summary.byAge, summary);
  printGroups('Object size', summary.bySize, summary);
  printGroups('Versions', versionsOf(summary), summary);
  printGroups('Old versions in', summary.versions?.oldByStorageClass ?? [], summary);
  if (monthlyCost === null) return;
  console.log(`\nAll of this costs ${formatCost(monthlyCost)} a month, at ${describePrices(flags.price)}.`);
  if (oldCost !== undefined) console.log(`Old versions cost ${formatCost(oldCost)} a month.`);
}

function versionsOf({ versions }: Shown): Row[] {
  if (!versions) return [];
  const { current, old, deleteMarkers } = versions;
  return Object.entries({ current, old, 'delete markers': deleteMarkers }).map(([name, totals]) => ({
    name,
    ...totals,
  }));
}

/** All the tables as one, with a first column that tells them apart. */
function printAsCsv(summary: Shown, more?: Breakdowns): Promise<void> {
  const breakdowns: Breakdowns = {
    total: [{ ...summary, name: null }],
    prefix: summary.byPrefix,
    otherPrefixes: summary.otherPrefixes.objects > 0 ? [{ ...summary.otherPrefixes, name: null }] : [],
    storageClass: summary.byStorageClass,
    age: summary.byAge,
    size: summary.bySize,
    versions: versionsOf(summary),
    oldByStorageClass: summary.versions?.oldByStorageClass ?? [],
    ...more,
  };
  return printCsv(
    ['breakdown', 'name', 'objects', 'bytes', 'monthlyCost'],
    Object.entries(breakdowns).flatMap(([breakdown, rows]) =>
      rows.map(({ name, objects, bytes, monthlyCost }) => [breakdown, name, objects, bytes, monthlyCost]),
    ),
  );
}

function printGroups(title: string, groups: Row[], whole: Shown): void {
  if (groups.length === 0) return;
  const share = ({ objects, bytes }: Row): number =>
    whole.bytes ? (bytes ?? 0) / whole.bytes : objects / whole.objects || 0;
  const priced = typeof groups[0]?.monthlyCost === 'number';
  console.log();
  printTable(
    [title, 'Objects', 'Size', 'Share', priced ? 'A month' : ''],
    groups.map((group) => [
      group.name ?? '(none)',
      group.objects,
      right(formatBytes(group.bytes)),
      right(`${(100 * share(group)).toFixed(1)}%`),
      right(formatCost(group.monthlyCost ?? null)),
    ]),
  );
}
