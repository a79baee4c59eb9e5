import type { Command } from 'commander';
import type { ImportOptions } from '../../counters/import/import.js';
import { addLogOptions } from '../common/log-options.js';
import { examples, jsonOption } from '../common/options.js';
import { printJson, printTable } from '../common/terminal.js';

export function define(command: Command): void {
  command.argument('<file...>', 'CSV, TSV, JSON Lines or an access log; may be gzipped; - is standard input');
  addLogOptions(command, {
    user: 'the column with the user',
    action: 'the column with the action',
    count: 'the column that says how many times it happened',
    detail: 'the column with the detail, which is kept for watched users and actions',
  })
    .option('--force', 'import a file that has rows of an imported one but is a different log')
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake counters import actions.csv',
        'stocktake counters import logs/*.jsonl.gz --tz Asia/Tokyo',
        'stocktake counters import /var/log/nginx/access.log*',
        'stocktake counters import export.csv --user-column "User full name"',
      ),
    )
    .action(run);
}

async function run(paths: string[], { json, ...options }: ImportOptions & { json?: boolean }): Promise<void> {
  const { importFiles } = await import('../../counters/import/import.js');
  const { openCounters } = await import('../../counters/database/counters.js');
  const { loadSettings } = await import('../../settings/settings.js');
  const { startProgress } = await import('../common/progress.js');

  const counters = await openCounters(loadSettings());
  const progress = startProgress('Importing');
  const onProgress = (path: string, fraction: number): void =>
    progress.update(fraction < 1 ? `Reading ${path}` : 'Committing', fraction);
  const files = await importFiles(counters, paths, { ...options, onProgress }).finally(() => {
    progress.stop();
    return counters.pool.end();
  });
  if (json) return printJson(files);
  printTable(
    ['file', 'new rows', 'events', 'already imported'],
    files.map(({ file, rows, events, skipped }) => [file, rows, events, skipped]),
  );
}
