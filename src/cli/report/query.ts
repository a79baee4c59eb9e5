import { type Command, InvalidArgumentError } from 'commander';
import type { RowSink } from '../../client/reports.js';
import { csvOption, examples } from '../common/options.js';
import { waitForReader } from '../common/output.js';
import { printable, printCsv, printTable } from '../common/terminal.js';
import {
  addReadingOptions,
  MANIFEST_HELP,
  open,
  type ReadingFlags,
  readsOption,
  watched,
} from './reading.js';

type Table = [name: string, manifest: string];

interface Printer {
  add: RowSink;
  finish(): void;
}

/** A longer result is printed as several tables, so that it need not be held to measure its columns. */
const TABLE_ROWS = 10_000;

export function define(command: Command): void {
  command
    .description('run SQL over a table named inventory, and over other reports')
    .argument('<manifest>', MANIFEST_HELP)
    .argument(
      '<sql>',
      "DuckDB's SQL; the columns have their Parquet names: key, size, last_modified_date, e_tag..., and last_read",
    )
    .option('--with <name=manifest>', 'another report, as a table of that name; may be repeated', addTable)
    .addOption(readsOption())
    .addOption(csvOption());
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report query inventory/photos/default "SELECT key, size FROM inventory ORDER BY size DESC LIMIT 10"',
        'stocktake report query inventory/photos/default "DESCRIBE inventory"',
        'stocktake report query inventory/photos/default --with backup=inventory/backup/default "SELECT key FROM inventory ANTI JOIN backup USING (key)"',
      ),
    )
    .action(async (target: string, sql: string, flags: ReadingFlags & { with?: Table[] }) => {
      const report = await open(target, flags);
      const others = await Promise.all(
        (flags.with ?? []).map(async ([name, manifest]) => [name, await open(manifest, flags)]),
      );
      const printer = flags.json ? jsonPrinter() : flags.csv ? csvPrinter() : tablePrinter();
      await watched((watcher, endProgress) => {
        const sink: RowSink = async (columns, rows) => {
          endProgress();
          await printer.add(columns, rows);
          await waitForReader(watcher.signal);
        };
        return report.queryInBatches(sql, sink, { ...flags, ...watcher, with: Object.fromEntries(others) });
      });
      printer.finish();
    });
}

function addTable(text: string, earlier: Table[] = []): Table[] {
  const [, name, manifest] = /^([^=/]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !manifest)
    throw new InvalidArgumentError('Give a name and a report, such as backup=inventory/backup/default.');
  if (earlier.some(([taken]) => taken === name))
    throw new InvalidArgumentError(`The name ${name} is given twice.`);
  return [...earlier, [name, manifest]];
}

function csvPrinter(): Printer {
  let batches = 0;
  return { add: (columns, rows) => printCsv(batches++ === 0 ? columns : undefined, rows), finish() {} };
}

/** An array with a row on each line. */
function jsonPrinter(): Printer {
  let printed = 0;
  return {
    async add(columns, rows) {
      const lines = rows.map((row) => {
        const json = JSON.stringify(Object.fromEntries(columns.map((column, index) => [column, row[index]])));
        return `${printed++ === 0 ? '[' : ','}\n  ${printable(json)}`;
      });
      process.stdout.write(lines.join(''));
    },
    finish: () => console.log(printed === 0 ? '[]' : '\n]'),
  };
}

function tablePrinter(): Printer {
  let header: string[] = [];
  let waiting: string[][] = [];
  const finish = (): void => printTable(header, waiting);
  return {
    async add(columns, rows) {
      if (waiting.length >= TABLE_ROWS) {
        finish();
        waiting = [];
      }
      header = columns;
      // As text, because a table would round a fraction and put a comma in a year.
      for (const row of rows) {
        waiting.push(
          row.map((value) =>
            typeof value === 'string' ? value : value === null ? 'NULL' : JSON.stringify(value),
          ),
        );
      }
    },
    finish,
  };
}
