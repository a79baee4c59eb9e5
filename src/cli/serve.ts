import { once } from 'node:events';
import type { Command } from 'commander';
import { UsageError } from '../base/errors.js';
import type { ServerOptions } from '../server/server.js';
import { interruptSignal } from './common/interrupt.js';
import { examples, portNumber, positiveInteger, SERVE_PORT } from './common/options.js';

export function define(command: Command): void {
  command
    .option('--port <port>', 'the HTTP port', portNumber, SERVE_PORT)
    .option('--host <address>', 'where to listen; any address but loopback needs credentials', '127.0.0.1')
    .option('--statsd-port <port>', 'also take StatsD counters on this UDP port, on loopback', portNumber)
    .option(
      '--statsd-allow <networks>',
      'take them on --host instead, from these senders: 10.0.0.0/8,...',
      (text: string) => text.split(',').map((network) => network.trim()),
    )
    .option('--buffer-mib <n>', 'the memory that undelivered events may take', positiveInteger, 256)
    .addHelpText(
      'after',
      `
Credentials:
  STOCKTAKE_EVENTS_TOKEN       may send events
  STOCKTAKE_READ_TOKEN         may read; it is also the dashboard's password
  STOCKTAKE_ACCESS_KEY_ID and  may use AWS's inventory API
  STOCKTAKE_SECRET_ACCESS_KEY
${examples('stocktake serve', 'stocktake serve --host 0.0.0.0 --port 9000 --statsd-port 8125')}`,
    )
    .action(run);
}

async function run(options: ServerOptions): Promise<void> {
  if (options.statsdAllow && !options.statsdPort) throw new UsageError('--statsd-allow needs --statsd-port.');
  const interrupted = once(interruptSignal(), 'abort');
  const { createLogger } = await import('../base/log.js');
  const { startServer } = await import('../server/server.js');
  const { loadSettings } = await import('../settings/settings.js');

  const settings = loadSettings();
  const log = createLogger(settings.logLevel ?? 'info');
  const { url, statsd, close } = await startServer(options, settings, log);
  log.info({ url, statsd }, 'The server is ready.');
  await interrupted;
  await close();
}
