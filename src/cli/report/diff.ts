import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../../base/errors.js';
import type { Change, Diff, ListOptions } from '../../client/reports.js';
import { type FieldName, parseFieldName } from '../../report-format/fields.js';
import { csvOption, examples, positiveInteger, upTo } from '../common/options.js';
import {
  counted,
  formatCount,
  printable,
  printCsv,
  printError,
  printJson,
  printTable,
  right,
} from '../common/terminal.js';
import { addListOptions, describeList, type ListFlags } from './key-list.js';
import {
  addReadingOptions,
  folderLabel,
  formatBytes,
  formatGrowth,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  watched,
} from './reading.js';

const CHANGES: Change[] = ['added', 'removed', 'changed'];

interface Flags extends ReadingFlags, ListFlags {
  compare?: FieldName[];
  depth?: number;
  top: number;
  exitCode?: boolean;
  force?: boolean;
  list?: Change[];
}

export function define(command: Command): void {
  command
    .description('show the objects added, removed and changed between two days or two stores')
    .argument('<old>', MANIFEST_HELP)
    .argument('[new]', 'the same; without it, the first is compared with the report before it')
    .option('--depth <n>', 'also group the changes by folder, this many deep', upTo(1000))
    .option('--top <n>', 'how many folders to show', positiveInteger, 20)
    .addOption(csvOption())
    .option('--compare <fields>', 'the fields that make an object changed (default: Size,ETag)', fieldList)
    .option(
      '--list <changes>',
      'write the keys that were added, removed or changed; give several with commas',
      changeList,
    );
  addListOptions(command)
    .option('--exit-code', 'exit with 1 if anything was added, removed or changed')
    .option(
      '--force',
      'compare reports that cover different prefixes, share almost no keys, are out of order, or are of a table and a bucket',
    );
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report diff inventory/photos/default --depth 1',
        'stocktake report diff inventory/photos/default/2026-03-01T00-00Z inventory/photos/default',
        'stocktake report diff inventory/backup/default inventory/photos/default --list added,changed --output copy.txt',
      ),
    )
    .action(async (target: string, newTarget: string | undefined, flags: Flags) => {
      const list = listOptions(flags);
      const byFolder = flags.depth ? { depth: flags.depth, top: flags.top } : undefined;
      const first = await open(target, flags);
      const [old, next] =
        newTarget === undefined ? [await first.previous(), first] : [first, await open(newTarget, flags)];
      const diff = await watched((watcher) => old.diff(next, { ...flags, ...watcher, list, byFolder }));
      if (flags.exitCode && CHANGES.some((change) => diff[change] > 0)) process.exitCode = 1;
      if (flags.csv) await printAsCsv(diff);
      else (flags.json ? printJson : print)(diff);
      const others = diff.byFolder?.otherFolders;
      if (others) printError(`Left out ${counted(others, 'folder')} that changed less (see --top).`);
    });
}

function listOptions({ list, output, format, bucket, skipUnlistable }: Flags): ListOptions | undefined {
  if (list && output) return { changes: list, path: output, format, bucket, skipUnlistable };
  if (!list && !output && format === 'rclone' && !bucket && !skipUnlistable) return undefined;
  throw new UsageError(
    'To write a list, give both --list and --output, such as --list removed --output keys.txt.',
  );
}

function printAsCsv({ byFolder, ...diff }: Diff): Promise<void> {
  const columns = ['prefix', ...CHANGES, 'growth'] as const;
  if (byFolder)
    return printCsv(
      [...columns],
      byFolder.folders.map((row) => columns.map((column) => row[column])),
    );
  return printCsv(
    ['change', 'objects', 'bytes'],
    [
      ...CHANGES.map((change) => [change, diff[change], diff.bytes[change]]),
      ['unchanged', diff.unchanged, null],
    ],
  );
}

function print(diff: Diff): void {
  console.log(`Old: ${printable(diff.old)}\nNew: ${printable(diff.new)}`);
  console.log(
    `Compared: ${diff.compared.join(', ') || 'keys only, so changes to an object cannot be seen'}\n`,
  );
  printTable(
    ['', 'Objects', 'Size'],
    [
      ...CHANGES.map((change) => [change, diff[change], right(formatBytes(diff.bytes[change]))]),
      ['unchanged', diff.unchanged],
    ],
  );
  if (diff.byFolder?.folders.length) {
    console.log();
    printTable(
      ['Prefix', 'Added', 'Removed', 'Changed', 'Growth'],
      diff.byFolder.folders.map((row) => [
        folderLabel(row.prefix),
        row.added,
        row.removed,
        row.changed,
        right(formatGrowth(row.growth)),
      ]),
    );
  }
  if (diff.incomparable > 0) {
    console.log(
      `\nETags could not be compared for ${formatCount(diff.incomparable)} of the unchanged: one is missing, or of an upload in parts.`,
    );
  }
  for (const change of CHANGES.filter((change) => diff[change] > 0)) {
    const keys = diff.examples[change].map(printable);
    if (diff[change] > keys.length)
      keys.push(`... and ${formatCount(diff[change] - keys.length)} more (see --list)`);
    console.log(`\n${change}:\n  ${keys.join('\n  ')}`);
  }
  if (diff.list) console.log(`\n${describeList(diff.list)}`);
}

function fieldList(text: string): FieldName[] {
  const names = text.split(',').map(parseFieldName);
  if (names.includes('Key'))
    throw new InvalidArgumentError('Objects are matched by Key, so it never differs.');
  return names;
}

function changeList(text: string): Change[] {
  const changes = text.split(',') as Change[];
  if (changes.every((change) => CHANGES.includes(change))) return changes;
  throw new InvalidArgumentError(`Give one or more of ${CHANGES.join(', ')}.`);
}
