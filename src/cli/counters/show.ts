import { type Command, InvalidArgumentError } from 'commander';
import {
  type CountRow,
  type CountsQuery,
  NAME_KINDS,
  type NameKind,
  PERIODS,
  type Period,
} from '../../counters/query/types.js';
import { choice, examples, positiveInteger } from '../common/options.js';
import { type OutputOptions, printCsv, printJson, printTable } from '../common/terminal.js';
import { addQueryOptions, warnIfPartial, withReporting } from './reporting.js';

const BAR_WIDTH = 30;
const NAME_WIDTH = 80;

export function define(command: Command): void {
  command
    .option('--by <groups>', 'a row for each user, action, or user,action', parseKinds)
    .addOption(choice('--every <period>', 'a row for each period', PERIODS))
    .option('--fill', 'with --every, a row of zeros for each period that has no events')
    .option('--top <n>', 'only the largest rows (of each period, with --by and --every)', positiveInteger);
  addQueryOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake counters show --by action --top 10 --since 24h',
        'stocktake counters show --user 42 --every day --tz Europe/Berlin',
        'stocktake counters show --by user,action --since 2027-01-01 --until 2027-02-01 --csv',
      ),
    )
    .action(run);
}

function parseKinds(text: string, earlier: NameKind[] = []): NameKind[] {
  const groups = text
    .split(',')
    .map((name) => NAME_KINDS.find((group) => group === name.trim().toLowerCase()));
  if (groups.every((group) => group !== undefined)) return [...earlier, ...groups];
  throw new InvalidArgumentError('Give user, action or user,action.');
}

async function run({ json, csv, ...query }: CountsQuery & OutputOptions): Promise<void> {
  const rows = await withReporting((reporting) => reporting.counts(query));
  warnIfPartial(rows);
  if (json) return printJson(rows);
  const asked = [query.by, query.every && 'time'].flat();
  const keys = (['time', ...NAME_KINDS] as const).filter(
    (key) => asked.includes(key) || rows[0]?.[key] !== undefined,
  );
  const header = [...keys, 'count', 'users'];
  const numbers = (row: CountRow): [bigint, number] => [BigInt(row.exactCount ?? row.count), row.users];
  if (csv)
    return printCsv(
      header,
      rows.map((row) => [...keys.map((key) => row[key]), ...numbers(row)]),
    );
  if (rows.length === 0) return console.error('Nothing has been counted that matches.');

  const largest = rows.reduce((most, { count }) => Math.max(most, count), 0);
  const bar = ({ count }: CountRow): string => (keys.length > 0 && count > 0 ? barOf(count / largest) : '');
  const label = (row: CountRow, key: (typeof keys)[number]): string =>
    key === 'time' ? timeLabel(row.time ?? '', query.every) : shorten(row[key] ?? '');
  printTable(
    [...header, ''],
    rows.map((row) => [...keys.map((key) => label(row, key)), ...numbers(row), bar(row)]),
  );
}

function barOf(fraction: number): string {
  const eighths = Math.max(1, Math.round(fraction * BAR_WIDTH * 8));
  return '█'.repeat(eighths >> 3) + ' ▏▎▍▌▋▊▉'.charAt(eighths & 7);
}

/** Hours and slices keep their offset, which tells apart the two hours of a night when clocks go back. */
function timeLabel(time: string, every: Period | undefined): string {
  if (every === 'month') return time.slice(0, 7);
  return every === 'day' || every === 'week' ? time.slice(0, 10) : time.replace('T', ' ');
}

function shorten(name: string): string {
  return name.length > NAME_WIDTH ? `${name.slice(0, NAME_WIDTH - 21)}…${name.slice(-20)}` : name;
}
