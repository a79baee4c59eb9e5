import { type Command, InvalidArgumentError } from 'commander';
import type { Group, Summary, Totals } from '../../reports/summary.js';
import { examples, positiveInteger, upTo } from '../common/options.js';
import { counted, printable, printJson, printTable } from '../common/terminal.js';
import {
  addReadingOptions,
  formatBytes,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  watched,
} from './reading.js';

interface Flags extends ReadingFlags {
  prefix?: string;
  depth: number;
  top: number;
  price: number;
}

/** S3 Standard's list price in US dollars, for want of the user's own. */
const DEFAULT_PRICE = 0.023;

export function define(command: Command): void {
  command
    .description('show objects and bytes by prefix, storage class, age and size, and what old versions cost')
    .argument('<manifest>', MANIFEST_HELP)
    .option('--prefix <prefix>', 'count only keys that begin with this')
    .option('--depth <n>', 'how many folders deep to group', upTo(1000), 1)
    .option('--top <n>', 'how many prefixes to show', positiveInteger, 20)
    .option('--price <amount>', 'what a GiB costs for a month, to price old versions', price, DEFAULT_PRICE);
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report summary inventory/photos/default',
        'stocktake report summary s3://reports/photos/daily --prefix logs/ --depth 2',
      ),
    )
    .action(async (target: string, flags: Flags) => {
      const report = await open(target, flags);
      const summary = await watched((watcher) => report.summarize({ ...flags, ...watcher }));
      const oldBytes = summary.versions?.old.bytes ?? undefined;
      const cost = oldBytes && (oldBytes / 2 ** 30) * flags.price;
      if (flags.json) return printJson({ ...summary, oldVersionsMonthlyCost: cost });
      print(summary);
      if (cost === undefined) return;
      console.log(`\nOld versions cost ${cost.toFixed(2)} a month, at ${flags.price} a GiB (see --price).`);
    });
}

function print(summary: Summary): void {
  const { bucket, time, objects, bytes, byPrefix, otherPrefixes, versions } = summary;
  const size = bytes === null ? '' : `, ${formatBytes(bytes)}`;
  console.log(`${printable(bucket)} at ${time.toISOString()}: ${counted(objects, 'object')}${size}`);

  const prefixes = byPrefix.map((group) => ({ ...group, name: group.name || '(top level)' }));
  if (otherPrefixes.objects > 0) prefixes.push({ ...otherPrefixes, name: '(others)' });
  printGroups('Prefix', prefixes, summary);
  printGroups('Storage class', summary.byStorageClass, summary);
  printGroups('Age', summary.byAge, summary);
  printGroups('Object size', summary.bySize, summary);
  if (!versions) return;
  const { current, old, deleteMarkers } = versions;
  const kinds = Object.entries({ current, old, 'delete markers': deleteMarkers });
  printGroups(
    'Versions',
    kinds.map(([name, totals]) => ({ name, ...totals })),
    summary,
  );
  printGroups('Old versions in', versions.oldByStorageClass, summary);
}

function printGroups(title: string, groups: Group[], whole: Totals): void {
  if (groups.length === 0) return;
  const share = ({ objects, bytes }: Totals): number =>
    whole.bytes ? (bytes ?? 0) / whole.bytes : objects / whole.objects || 0;
  console.log();
  printTable(
    [title, 'Objects', 'Size'.padStart(9), ' Share'],
    groups.map((group) => [
      group.name ?? '(none)',
      group.objects,
      formatBytes(group.bytes).padStart(9),
      `${(100 * share(group)).toFixed(1)}%`.padStart(6),
    ]),
  );
}

function price(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number, such as 0.023.');
}
