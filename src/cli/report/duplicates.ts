import type { Command } from 'commander';
import type { Duplicates } from '../../reports/inspect/duplicates.js';
import { examples, positiveInteger, upTo } from '../common/options.js';
import { counted, formatCount, printable, printJson } from '../common/terminal.js';
import {
  addReadingOptions,
  formatBytes,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  watched,
} from './reading.js';

export function define(command: Command): void {
  command
    .description('find objects with the same ETag and size, most bytes wasted first')
    .argument('<manifest>', MANIFEST_HELP)
    .option('--top <n>', 'how many sets of duplicates to show', positiveInteger, 20)
    .option('--keys <n>', 'how many keys to show of each set', upTo(100_000), 10);
  addReadingOptions(command)
    .addHelpText('after', examples('stocktake report duplicates inventory/photos/default --top 5'))
    .action(async (target: string, flags: ReadingFlags & { top: number; keys: number }) => {
      const report = await open(target, flags);
      const duplicates = await watched((watcher) => report.duplicates({ ...flags, ...watcher }));
      (flags.json ? printJson : print)(duplicates);
    });
}

function print({ sets, extraCopies, wastedBytes, largest }: Duplicates): void {
  console.log(
    `${formatBytes(wastedBytes)} wasted by ${counted(extraCopies, 'duplicate')} of ${counted(sets, 'object')}`,
  );
  for (const { eTag, size, copies, wastedBytes, keys } of largest) {
    console.log(
      `\n${formatBytes(wastedBytes)}: ${formatCount(copies)} copies of ${formatBytes(size)}, ETag ${printable(eTag)}`,
    );
    for (const key of keys) console.log(`  ${printable(key)}`);
    if (copies > keys.length) console.log(`  ... and ${formatCount(copies - keys.length)} more (see --keys)`);
  }
  if (sets > largest.length) console.log(`\n... and ${formatCount(sets - largest.length)} more (see --top)`);
}
