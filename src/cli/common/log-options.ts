// The flags and notices of the commands that read logs.
import type { Command } from 'commander';
import type { PassedOver } from '../../logs/options.js';
import { counted, formatCount, printError } from './terminal.js';

/** `columns` has, for each role besides the time, what its flag chooses. */
export function addLogOptions(command: Command, columns: Record<string, string>): Command {
  const time = 'the column with the time; in JSON Lines, a path like request.time';
  for (const [role, description] of Object.entries({ time, ...columns }))
    command.option(`--${role}-column <name>`, description);
  return command
    .option('--tz <zone>', 'the time zone of times that have no offset', 'UTC')
    .option('--time-format <format>', 'for times that could be read in two ways, such as "dd/MM/yyyy HH:mm"')
    .option('--encoding <name>', 'such as windows-1252 or utf-16le', 'utf-8')
    .option('--skip-bad', 'pass over the rows that cannot be read, and say where they are');
}

export function printPassedOver({ file, noRequest, bad, firstBad }: PassedOver & { file: string }): void {
  if (noRequest > 0) printError(`${file}: passed over ${counted(noRequest, 'line')} with no request.`);
  if (bad === 0) return;
  const lines = firstBad.map(({ line, problem }) => `  line ${line}: ${problem}`);
  if (bad > lines.length) lines.push(`  and ${formatCount(bad - lines.length)} more`);
  printError(`${file}: skipped ${counted(bad, 'bad row')}.\n${lines.join('\n')}`);
}
