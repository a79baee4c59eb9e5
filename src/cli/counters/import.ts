import type { Command } from 'commander';
import type { Counters } from '../../counters/database/counters.js';
import type { ImportOptions } from '../../counters/import/import.js';
import { addLogOptions, printPassedOver } from '../common/log-options.js';
import { examples, jsonOption } from '../common/options.js';
import { formatCount, printError, printJson, printTable } from '../common/terminal.js';

type Options = ImportOptions & { json?: boolean; undo?: boolean };

const DRY_RUN = 'This was a dry run: nothing has changed.';

export function define(command: Command): void {
  command.argument('<file...>', 'CSV, TSV, JSON Lines or an access log; may be gzipped; - is standard input');
  addLogOptions(command, {
    user: 'the column with the user',
    action: 'the column with the action',
    count: 'the column that says how many times it happened',
    detail: 'the column with the detail, which is kept for watched users and actions',
  })
    .option('--force', 'import a file that has rows of an imported one but is a different log')
    .option('--undo', 'take back what importing these files added')
    .option('--dry-run', 'say what would be added or taken back, and change nothing')
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake counters import actions.csv',
        'stocktake counters import logs/*.jsonl.gz --tz Asia/Tokyo',
        'stocktake counters import /var/log/nginx/access.log*',
        'stocktake counters import export.csv --user-column "User full name"',
        'stocktake counters import actions.csv --undo',
      ),
    )
    .action((paths: string[], options: Options) => (options.undo ? undo : run)(paths, options));
}

async function run(paths: string[], { json, ...options }: Options): Promise<void> {
  const { importFiles } = await import('../../counters/import/import.js');
  const { startProgress } = await import('../common/progress.js');

  const counters = await open();
  const progress = startProgress('Importing');
  const onProgress = (path: string, fraction: number): void =>
    progress.update(fraction < 1 ? `Reading ${path}` : 'Committing', fraction);
  const files = await importFiles(counters, paths, { ...options, onProgress }).finally(() => {
    progress.stop();
    return counters.pool.end();
  });
  if (json) printJson(files);
  else
    printTable(
      ['file', 'new rows', 'events', 'already imported'],
      files.map(({ file, rows, events, skipped, forgotten = 0 }) => [
        file,
        rows,
        events,
        skipped - forgotten,
      ]),
    );
  for (const { file, passedOver } of files) if (passedOver) printPassedOver({ file, ...passedOver });
  const total = (key: 'forgotten' | 'detailsNotKept'): number =>
    files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  if (total('forgotten') > 0)
    console.error(`Rows skipped because their users were forgotten: ${formatCount(total('forgotten'))}.`);
  if (total('detailsNotKept') > 0)
    console.error(
      `Rows whose detail is not kept, because neither their user nor their action is on the watchlist: ${formatCount(total('detailsNotKept'))}.`,
    );
  if (options.dryRun) console.error(DRY_RUN);
}

async function undo(paths: string[], { json, dryRun }: Options): Promise<void> {
  const { undoImports } = await import('../../counters/import/undo.js');
  const counters = await open();
  const files = await undoImports(counters, paths, { dryRun }).finally(() => counters.pool.end());
  if (json) printJson(files);
  else
    printTable(
      ['file', 'rows taken back', 'events'],
      files.map(({ file, rows, events }) => [file, rows, events]),
    );
  for (const { file, rows } of files)
    if (rows === 0)
      printError(
        `Nothing was taken back for ${file}. If it has been edited since it was imported, give --undo a copy of it as it was then.`,
      );
  if (dryRun) console.error(DRY_RUN);
}

async function open(): Promise<Counters> {
  const { openCounters } = await import('../../counters/database/counters.js');
  const { loadSettings } = await import('../../settings/settings.js');
  return openCounters(loadSettings());
}
