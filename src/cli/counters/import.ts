import type { Command } from 'commander';
import type { ImportOptions } from '../../counters/import/import.js';
import { examples, jsonOption } from '../common/options.js';
import { printJson, printTable } from '../common/terminal.js';

export function define(command: Command): void {
  command
    .argument('<file...>', 'with the columns time, user, action and optionally count and detail; may be .gz')
    .option('--tz <zone>', 'the time zone of times that have no offset', 'UTC')
    .option('--time-format <format>', 'for times that are not Unix or ISO 8601, such as "dd/MM/yyyy HH:mm"')
    .option('--encoding <name>', 'such as windows-1252 or utf-16le', 'utf-8')
    .option('--force', 'import a file that has rows of an imported one but is a different log')
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake counters import actions.csv',
        'stocktake counters import logs/*.jsonl.gz --tz Asia/Tokyo',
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
