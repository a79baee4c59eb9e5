import type { Command } from 'commander';
import { listReports } from '../../client/folders.js';
import { csvOption, examples, jsonOption } from '../common/options.js';
import { addS3Options } from '../common/s3-options.js';
import { formatTime, printRecords, printTable, right } from '../common/terminal.js';
import { FOLDER_HELP, formatBytes, type ReadingFlags } from './reading.js';

export function define(command: Command): void {
  addS3Options(command)
    .description("show a configuration's reports, and the pruned ones whose folder index is left")
    .argument('<folder>', FOLDER_HELP)
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake report list inventory/photos/default'))
    .action(async (target: string, flags: ReadingFlags) => {
      const reports = (await listReports(target, flags)).map((report) => ({
        ...report,
        time: report.time.toISOString(),
      }));
      if (flags.json || flags.csv)
        return printRecords(reports, ['time', 'objects', 'bytes', 'manifest'], flags, '');
      printTable(
        ['Time', 'Objects', 'Size', 'Manifest'],
        reports.map(({ time, objects, bytes, manifest }) => [
          formatTime(time),
          objects,
          right(formatBytes(bytes)),
          manifest ?? '(pruned)',
        ]),
      );
    });
}
