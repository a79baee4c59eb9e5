import type { Command } from 'commander';
import { PermanentError } from '../base/errors.js';
import { csvOption, examples, jsonOption } from './common/options.js';
import { addS3Options } from './common/s3-options.js';
import { type OutputOptions, printable, printCsv, printJson } from './common/terminal.js';
import type { SourceFlags } from './doctor-checks.js';

export function define(command: Command): void {
  addS3Options(command, 'source')
    .option('--source <source>', 'check this source instead of those in the settings')
    .option('--bucket <name>', 'the bucket to try (default: the first)')
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText(
      'after',
      examples('stocktake doctor', 'stocktake doctor --source postgres://reader@db.example.com/app'),
    )
    .action(async (flags: SourceFlags & OutputOptions) => {
      const findings = await (await import('./doctor-checks.js')).runChecks(flags);
      if (flags.json) printJson(findings);
      if (flags.csv)
        await printCsv(
          ['status', 'name', 'message', 'advice'],
          findings.map(({ status, name, message, advice = [] }) => [status, name, message, advice.join(' ')]),
        );
      for (const { name, status, message, advice = [], rows = [] } of flags.json || flags.csv
        ? []
        : findings) {
        const details = [...advice, ...rows].map((line) => `${' '.repeat(8)}${line}`);
        console.log([`${status.padEnd(8)}${name}: ${message}`, ...details].map(printable).join('\n'));
      }
      const failed = findings.filter(({ status }) => status === 'failed').map(({ name }) => name);
      if (failed.length > 0) throw new PermanentError(`These checks failed: ${failed.join(', ')}.`);
    });
}
