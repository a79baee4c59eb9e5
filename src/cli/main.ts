#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../errors.js';
import { printable } from './terminal.js';

interface CommandModule {
  define(command: Command): void;
}

/** Only the command that is asked for is loaded, and it loads heavy libraries only once it runs. */
const COMMANDS: [name: string, summary: string, load: () => Promise<CommandModule>][] = [
  ['inventory', 'make reports of what a bucket holds', () => import('./inventory/index.js')],
  ['jobs', 'watch and steer inventory jobs', () => import('./jobs/index.js')],
  ['counters', 'read, import and manage counts of what users do', () => import('./counters/index.js')],
  ['worker', 'run the workers', () => import('./worker.js')],
  [
    'serve',
    "serve the dashboard, HTTP and StatsD counting, and AWS's inventory API",
    () => import('./serve.js'),
  ],
  ['dev', 'run local services, a worker and the server until Ctrl-C', () => import('./dev.js')],
  ['doctor', 'check each configured service and source', () => import('./doctor.js')],
  ['setup', 'find or install the programs behind the local services', () => import('./setup.js')],
  ['report', 'Verify, summarize, compare, query and prune reports', () => import('./report/index.js')],
];

const { version, description } = createRequire(import.meta.url)('../../package.json');
const program = new Command('stocktake').description(description).version(version).exitOverride();
program.enablePositionalOptions();
program.hook('preAction', async () => (await import('./dev-defaults.js')).applyDevDefaults());

// The AWS SDK would warn on every run under Node.js 20; package.json holds it to releases that support it.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).description(summary);
    if (process.argv.slice(2, 4).includes(name)) (await load()).define(command);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(`error: ${messageOf(error).split('\n').map(printable).join('\n')}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
