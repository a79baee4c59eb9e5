#!/usr/bin/env node
import module from 'node:module';
import { Command, CommanderError } from 'commander';
import envPaths from 'env-paths';
import { messageOf, UsageError } from '../base/errors.js';
import { COMMANDS, STANDALONE_COMMANDS } from './commands.js';
import { OutputClosedError, outliveClosedOutput } from './common/output.js';
import { printError } from './common/terminal.js';

// From Node.js 22 on, this saves compiling the libraries at every start.
const { enableCompileCache } = module as { enableCompileCache?(directory: string): void };
enableCompileCache?.(`${envPaths('stocktake', { suffix: '' }).cache}/compiled`);

const { version, description } = module.createRequire(import.meta.url)('../../package.json');
const program = new Command('stocktake').description(description).version(version).exitOverride();
program.enablePositionalOptions();
// The value of a mistyped option may be a secret of any shape.
program.configureOutput({
  outputError: (text) => printError(text.trimEnd().replace(/(unknown option '(?:--[\w-]*|-\w)).*'/s, "$1'")),
});
program.hook('preAction', async () => {
  if (!STANDALONE_COMMANDS.includes(program.args[0] ?? ''))
    await (await import('./dev-defaults.js')).applyDevDefaults();
});

// The AWS SDK would warn on every run under Node.js 20; package.json holds it to releases that support it.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
outliveClosedOutput();

try {
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).description(summary);
    if (process.argv.slice(2, 4).includes(name)) (await load()).define(command);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    if (error.exitCode !== 0) process.exitCode = 2;
  } else if (!(error instanceof OutputClosedError)) {
    printError(`error: ${messageOf(error)}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
