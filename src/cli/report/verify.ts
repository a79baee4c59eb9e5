import type { Command } from 'commander';
import { parseDuration } from '../../base/times.js';
import { type Verdict, verifyReport } from '../../client/reports.js';
import { examples } from '../common/options.js';
import { counted, printable, printJson } from '../common/terminal.js';
import { addReadingOptions, MANIFEST_HELP, type ReadingFlags, watched } from './reading.js';

export function define(command: Command): void {
  command
    .description('check every checksum and size, and that no object is listed twice')
    .argument('<manifest>', MANIFEST_HELP)
    .option(
      '--max-age <duration>',
      'also fail if the report is older than this, such as 26h or 8d',
      parseDuration,
    );
  addReadingOptions(command)
    .addHelpText('after', examples('stocktake report verify s3://reports/photos/daily --max-age 26h'))
    .action(async (target: string, flags: ReadingFlags & { maxAge?: number }) => {
      const verdict = await watched((watcher) =>
        verifyReport(target, { ...flags, ...watcher, maxAgeMs: flags.maxAge }),
      );
      if (!verdict.ok) process.exitCode = 1;
      (flags.json ? printJson : print)(verdict);
    });
}

function print({ ok, manifest, files = 0, objects = 0, problems }: Verdict): void {
  if (ok)
    console.log(printable(`OK ${manifest}: ${counted(objects, 'object')} in ${counted(files, 'file')}`));
  for (const { file, problem } of problems) console.log(printable(`FAILED ${file}: ${problem}`));
}
