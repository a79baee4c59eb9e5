import type { Command } from 'commander';

interface CommandModule {
  define(command: Command): void;
}

/** Only the command that is asked for is loaded, and it loads heavy libraries only once it runs. */
export const COMMANDS: [name: string, summary: string, load: () => Promise<CommandModule>][] = [
  ['du', "show where a bucket's bytes are, and what they cost", () => import('./du.js')],
  ['inventory', 'make reports of what a bucket holds', () => import('./inventory/index.js')],
  ['report', 'summarize, compare, bill, query, verify and prune reports', () => import('./report/index.js')],
  ['reconcile', 'find orphaned, missing and mismatched objects', () => import('./reconcile.js')],
  ['jobs', 'watch and steer inventories and reconciliations', () => import('./jobs/index.js')],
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
];

/** These use no running service, so they need not look for `stocktake dev`. */
export const STANDALONE_COMMANDS = ['du', 'report', 'dev', 'setup'];
