import type { Command } from 'commander';
import { type Bill, monthlyBill } from '../../client/folders.js';
import { csvOption, examples } from '../common/options.js';
import { formatTime, printError, printRecords, printTable, right } from '../common/terminal.js';
import { describePrices, formatCost, type PriceFlags, priceOption, warnOfUnusedPrices } from './prices.js';
import {
  addGroupingOptions,
  addReadingOptions,
  FOLDER_HELP,
  folderLabel,
  type GroupingFlags,
  type ReadingFlags,
  watched,
} from './reading.js';

interface Flags extends ReadingFlags, GroupingFlags, PriceFlags {
  month: string;
}

export function define(command: Command): void {
  command
    .description('show what each folder stored during a month, in GiB-months, and what that cost')
    .argument('<folder>', FOLDER_HELP)
    .requiredOption('--month <month>', 'such as 2026-11; in UTC');
  addGroupingOptions(command).addOption(priceOption()).addOption(csvOption());
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report bill inventory/photos/default --month 2026-11',
        'stocktake report bill s3://reports/photos/daily --month 2026-11 --prefix tenants/ --price GLACIER=0.0036 --csv',
      ),
    )
    .action(run);
}

async function run(target: string, { price, ...flags }: Flags): Promise<void> {
  const bill = await watched((watcher) => monthlyBill(target, { ...flags, ...price, ...watcher }));
  if (flags.json || flags.csv) await printRecords(bill.lines, ['prefix', 'gibMonths', 'cost'], flags);
  else if (bill.lines.length > 0) print(bill, describePrices(price));
  else printError(`There is nothing to bill for ${bill.month}.`);

  const spell = (time: Date): string | undefined => formatTime(time.toISOString());
  for (const { from, until, reason } of bill.uncovered)
    printError(`Not covered, so not billed: ${spell(from)} to ${spell(until)}, because ${reason}.`);
  if (bill.lastReport)
    printError(`The newest report, of ${spell(bill.lastReport)}, stands for all the time since.`);
  warnOfUnusedPrices(price, bill.storageClasses);
}

function print({ month, lines }: Bill, prices: string): void {
  const sum = (member: 'gibMonths' | 'cost'): number =>
    lines.reduce((total, line) => total + line[member], 0);
  const total = { prefix: '(total)', gibMonths: sum('gibMonths'), cost: sum('cost') };
  console.log(`${month}, at ${prices}\n`);
  printTable(
    ['Prefix', 'GiB-months', 'Cost'],
    [...lines, total].map(({ prefix, gibMonths, cost }) => [
      folderLabel(prefix),
      right(gibMonths.toFixed(3)),
      right(formatCost(cost)),
    ]),
  );
}
