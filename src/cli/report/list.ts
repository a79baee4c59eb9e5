import { dirname } from 'node:path';
import type { Command } from 'commander';
import { listReports } from '../../client/folders.js';
import { csvOption, examples, jsonOption } from '../common/options.js';
import { addS3Options } from '../common/s3-options.js';
import { formatTime, printError, printRecords, printTable, right } from '../common/terminal.js';
import { FOLDER_HELP, formatBytes, type ReadingFlags } from './reading.js';

export function define(command: Command): void {
  addS3Options(command)
    .description("show a configuration's reports, and the pruned ones whose folder index is left")
    .argument('<folder>', FOLDER_HELP)
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake report list inventory/photos/default'))
    .action(run);
}

async function run(target: string, flags: ReadingFlags): Promise<void> {
  const reports = (await listReports(target, flags)).map((report) => ({
    ...report,
    time: report.time.toISOString(),
  }));
  if (flags.json || flags.csv) await printRecords(reports, ['time', 'objects', 'bytes', 'manifest'], flags);
  else {
    printTable(
      ['Time', 'Objects', 'Size', 'Manifest', ''],
      reports.map(({ time, objects, bytes, manifest, hold }) => [
        formatTime(time),
        objects,
        right(formatBytes(bytes)),
        manifest ?? '(pruned)',
        hold && 'held',
      ]),
    );
  }
  const { hold, manifest } = reports.find((report) => report.hold) ?? {};
  if (!hold || !manifest) return;
  const { describeHold } = await import('../../reports/prune/hold.js');
  printError(describeHold(hold, dirname(dirname(manifest))));
}
