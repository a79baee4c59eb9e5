import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { PermanentError, UsageError } from '../base/errors.js';
import { devPath } from '../local/dev-state.js';
import { ensureProgram } from '../local/install.js';
import { choosePort, freePort } from '../local/ports.js';
import type { RunningProcess } from '../local/process.js';
import { PROGRAMS } from '../local/programs.js';
import { supervise } from '../local/supervise.js';
import { startTogether, stopTogether } from '../local/together.js';
import { interruptSignal } from './common/interrupt.js';
import { examples, jsonOption, portNumber, SERVE_PORT } from './common/options.js';
import { printError } from './common/terminal.js';
import { printDevSummary } from './dev-summary.js';

interface Options {
  port: number;
  uiPort: number;
  servePort?: number;
  useMinio?: boolean;
  json?: boolean;
}

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

export function define(command: Command): void {
  command
    .option('--port <port>', "Temporal's port", portNumber, 7233)
    .option('--ui-port <port>', "the port of Temporal's web UI", portNumber, 8233)
    .option(
      '--serve-port <port>',
      'the port of the dashboard and the HTTP API (default: 8080 if free)',
      portNumber,
    )
    .option('--use-minio', 'have the worker use the local MinIO as its S3, and stage there')
    .addOption(jsonOption())
    .addHelpText('after', examples('stocktake dev', 'stocktake dev --port 7300 --ui-port 8300'))
    .action(run);
}

async function run(options: Options): Promise<void> {
  if (options.port === options.uiPort) throw new UsageError('Give --port and --ui-port different ports.');
  const { STAGING_BUCKET, withDevServices } = await import('../local/dev.js');
  const { loadSettings } = await import('../settings/settings.js');
  const { dataDir, logLevel, staging = devPath(dataDir, 'staging') } = loadSettings();
  // Before we take over Ctrl-C, so that it still ends a long installation.
  for (const program of Object.values(PROGRAMS)) await ensureProgram(program);

  const interrupt = interruptSignal();
  const interrupted = once(interrupt, 'abort').then(() => console.error('Stopping...'));
  console.error('Starting Temporal, PostgreSQL, memcached and MinIO...');
  await withDevServices({ ...options, dataDir }, async (dev) => {
    if (interrupt.aborted) return;
    // Many programs take 8080, and that is no reason not to start.
    const servePort = await choosePort('The server', options.servePort ?? (await freePort(SERVE_PORT)));
    const env = {
      ...withoutVariables(process.env, options.useMinio ? /^(TEMPORAL|AWS)_/ : /^TEMPORAL_/),
      // No such file exists; naming it keeps the user's own profile out.
      TEMPORAL_CONFIG_FILE: devPath(dataDir, 'temporal.toml'),
      ...dev.env,
      // Any quieter, and they would not say that they are ready.
      STOCKTAKE_LOG_LEVEL: logLevel === 'debug' || logLevel === 'trace' ? logLevel : 'info',
      STOCKTAKE_TEMPORAL_UI: `http://127.0.0.1:${options.uiPort}`,
      ...(options.useMinio && dev.s3Env),
      STOCKTAKE_STAGING: options.useMinio ? `s3://${STAGING_BUCKET}` : staging,
    };
    const running = await startTogether([
      keepRunning(['worker'], env, dataDir),
      keepRunning(['serve', '--port', `${servePort}`], env, dataDir),
    ]);
    try {
      if (!interrupt.aborted) printDevSummary(dev, dataDir, { ...options, servePort });
      const failure = await Promise.race([interrupted, ...dev.services.map((service) => service.ended)]);
      if (failure) throw new PermanentError(failure);
    } finally {
      await stopTogether(running);
    }
  });
}

/** Runs one of our own commands beside the services. */
function keepRunning(args: string[], env: NodeJS.ProcessEnv, dataDir: string): Promise<RunningProcess> {
  return supervise(
    {
      name: `stocktake ${args[0]}`,
      command: [process.execPath, MAIN, ...args],
      env,
      logFile: devPath(dataDir, `${args[0]}.log`),
      isReady: (output) => /The (worker|server) is ready/.test(output),
    },
    printError,
  );
}

function withoutVariables(env: NodeJS.ProcessEnv, pattern: RegExp): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !pattern.test(name)));
}
