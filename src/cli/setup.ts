import { Argument, type Command } from 'commander';
import { messageOf, PermanentError } from '../base/errors.js';
import { ensureProgram } from '../local/install.js';
import { isEmulated, PROGRAMS } from '../local/programs.js';
import { csvOption, examples, jsonOption } from './common/options.js';
import { type OutputOptions, printJson, printRows } from './common/terminal.js';

type ProgramName = keyof typeof PROGRAMS;

export function define(command: Command): void {
  command
    .addArgument(
      new Argument('[programs...]', 'what to find or install')
        .choices(Object.keys(PROGRAMS))
        .default(Object.keys(PROGRAMS), 'all'),
    )
    .option('-y, --yes', 'use sudo without asking first')
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake setup', 'stocktake setup temporal --yes'))
    .action(run);
}

async function run(names: ProgramName[], options: OutputOptions & { yes?: boolean }): Promise<void> {
  const found: { program: ProgramName; path: string; emulated: boolean }[] = [];
  const failures: string[] = [];
  for (const program of new Set(names)) {
    try {
      const path = await ensureProgram(PROGRAMS[program], options);
      found.push({ program, path, emulated: isEmulated(PROGRAMS[program]) });
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  if (options.json) printJson(found);
  else
    await printRows(
      ['Program', 'Path'],
      found.map(({ program, path, emulated }) => [program, emulated ? `${path} (emulated, so slow)` : path]),
      options,
    );
  if (failures.length > 0) throw new PermanentError(failures.join('\n'));
}
