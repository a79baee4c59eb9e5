import { type Command, InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';
import type { Verdict } from '../../reports/verify.js';
import { examples } from '../options.js';
import { printable, printJson } from '../terminal.js';
import { addReadingOptions, counted, locate, MANIFEST_HELP, type ReadingFlags, watched } from './reading.js';

export function define(command: Command): void {
  command
    .description('Check every checksum and size, and that no object is listed twice')
    .argument('<manifest>', MANIFEST_HELP)
    .option(
      '--max-age <duration>',
      'also fail if the report is older than this, such as 26h or 8d',
      duration,
    );
  addReadingOptions(command)
    .addHelpText('after', examples('stocktake report verify s3://reports/photos/daily --max-age 26h'))
    .action(async (target: string, flags: ReadingFlags & { maxAge?: number }) => {
      const { verifyReport } = await import('../../reports/verify.js');
      const location = await locate(target);
      const verdict = await watched((watcher) =>
        verifyReport(location, { ...flags, ...watcher, maxAgeMs: flags.maxAge }),
      );
      (flags.json ? printJson : print)(verdict);
      if (!verdict.ok) process.exitCode = 1;
    });
}

function print({ ok, manifest, files = 0, objects = 0, problems }: Verdict): void {
  if (ok)
    console.log(printable(`OK ${manifest}: ${counted(objects, 'object')} in ${counted(files, 'file')}`));
  for (const { file, problem } of problems) console.log(printable(`FAILED ${file}: ${problem}`));
}

function duration(text: string): number {
  const ms = /^(\d+(\.\d+)? ?[a-z]+ ?)+$/.test(text) ? parseDuration(text) : null;
  if (ms) return ms;
  throw new InvalidArgumentError('Give a length of time with its unit, such as 90m, 26h or 8d.');
}
