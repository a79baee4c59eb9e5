import { once } from 'node:events';
import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { interruptSignal } from './interrupt.js';
import { examples } from './options.js';

export function define(command: Command): void {
  command
    .addHelpText(
      'after',
      examples(
        'STOCKTAKE_DATABASE_URL=postgres://localhost/reports STOCKTAKE_MEMCACHED=localhost:11211 stocktake worker',
      ),
    )
    .action(run);
}

async function run(): Promise<void> {
  const interrupted = once(interruptSignal(), 'abort');
  const { loadTemporalConfig } = await import('../client/temporal.js');
  const { createLogger } = await import('../log.js');
  const { loadSettings } = await import('../settings.js');
  const { prepareCounters } = await import('../workers/counters.js');
  const { installRuntime, runWorkers } = await import('../workers/worker.js');

  const log = createLogger('info');
  const temporal = loadTemporalConfig();
  const counters = await prepareCounters(loadSettings(), temporal, log);
  if (counters.queues.length === 0)
    throw new UsageError('There is nothing to run. Set STOCKTAKE_DATABASE_URL.');
  installRuntime(log);
  try {
    await runWorkers(temporal, counters.queues, () => {
      log.info('The worker is ready.');
      return interrupted;
    });
  } finally {
    await counters.close();
  }
}
