import type { Command } from 'commander';
import { folderHistory, type History } from '../../client/folders.js';
import type { Series } from '../../reports/folders/history.js';
import { csvOption, examples, positiveInteger } from '../common/options.js';
import {
  counted,
  formatTime,
  printCsv,
  printError,
  printJson,
  printTable,
  right,
  type TableValue,
} from '../common/terminal.js';
import {
  addGroupingOptions,
  addReadingOptions,
  FOLDER_HELP,
  folderLabel,
  formatBytes,
  formatGrowth,
  type GroupingFlags,
  type ReadingFlags,
  watched,
} from './reading.js';

interface Flags extends ReadingFlags, GroupingFlags {
  since?: string;
  until?: string;
  top: number;
}

const TREND_WIDTH = 24;
const TREND_LEVELS = '▁▂▃▄▅▆▇█';

export function define(command: Command): void {
  command
    .description('show each folder over time, and which grew or shrank most')
    .argument('<folder>', FOLDER_HELP);
  addGroupingOptions(command, 0)
    .option('--since <time>', 'only reports from this time on, such as 2026-11-01 or 90d; in UTC')
    .option('--until <time>', 'only reports before this time')
    .option('--top <n>', 'how many folders to show', positiveInteger, 20)
    .addOption(csvOption());
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report history inventory/photos/default --since 90d',
        'stocktake report history s3://reports/photos/daily --prefix acme/ --csv',
      ),
    )
    .action(run);
}

async function run(target: string, flags: Flags): Promise<void> {
  const [since, until] = [await dateOf(flags.since), await dateOf(flags.until)];
  const history = await watched((watcher) => folderHistory(target, { ...flags, ...watcher, since, until }));
  if (flags.json) printJson(history);
  else if (flags.csv) await printAsCsv(flags.depth === 0 ? [history] : history.folders);
  else if (history.points.length > 0) print(history);
  else if (history.unknown.length === 0) printError('No report was taken in that time.');
  if (history.otherFolders > 0)
    printError(`Left out ${counted(history.otherFolders, 'folder')} that changed less (see --top).`);
  for (const reason of new Set(history.unknown.map(({ reason }) => reason))) {
    const times = history.unknown
      .filter((report) => report.reason === reason)
      .map(({ time }) => time.toISOString());
    const others = times.length > 1 ? ` and ${counted(times.length - 1, 'later report')}` : '';
    printError(`Figures are missing for ${times[0]}${others}: ${reason}.`);
  }
}

/** The parser is slow to load. */
async function dateOf(text: string | undefined): Promise<Date | undefined> {
  return text === undefined ? undefined : new Date((await import('../../base/times.js')).parseTime(text));
}

function printAsCsv(all: Series[]): Promise<void> {
  return printCsv(
    ['time', 'prefix', 'objects', 'bytes'],
    all.flatMap(({ prefix, points }) =>
      points.map(({ time, objects, bytes }) => [time, prefix, objects, bytes]),
    ),
  );
}

function print({ points, folders }: History): void {
  printTable(
    ['Time', 'Objects', 'Size', 'Change'],
    points.map(({ time, objects, bytes }, index) => {
      const before = points[index - 1]?.bytes ?? null;
      const growth = bytes === null || before === null ? null : bytes - before;
      return [
        formatTime(time.toISOString()),
        objects,
        right(formatBytes(bytes)),
        right(formatGrowth(growth)),
      ];
    }),
  );
  if (folders.length === 0) return;
  console.log();
  printTable(['Prefix', 'First', 'Last', 'Change', 'In objects', 'Trend'], folders.map(rowOf));
}

function rowOf({ prefix, points, change }: Series): TableValue[] {
  return [
    folderLabel(prefix),
    right(formatBytes(points[0]?.bytes ?? null)),
    right(formatBytes(points.at(-1)?.bytes ?? null)),
    right(formatGrowth(change.bytes)),
    right(change.objects.toLocaleString('en-US', { signDisplay: 'exceptZero' })),
    trendOf(points.map(({ objects, bytes }) => bytes ?? objects)),
  ];
}

/** A bar for each value, or for evenly spaced ones, scaled between the least and the most. */
function trendOf(values: number[]): string {
  const width = Math.min(TREND_WIDTH, values.length);
  const shown = Array.from(
    { length: width },
    (_, index) => values[Math.round((index * (values.length - 1)) / (width - 1)) || 0] ?? 0,
  );
  const [least, most] = [Math.min(...shown), Math.max(...shown)];
  return shown
    .map(
      (value) =>
        TREND_LEVELS[Math.round(((value - least) / (most - least)) * (TREND_LEVELS.length - 1)) || 0],
    )
    .join('');
}
