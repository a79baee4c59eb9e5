import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { PermanentError, UsageError } from '../errors.js';
import type { DevServices } from '../local/dev.js';
import { devPath } from '../local/dev-state.js';
import { ensureProgram } from '../local/install.js';
import { choosePort, freePort } from '../local/ports.js';
import { SERVICE_PROGRAMS } from '../local/programs.js';
import { shellLine } from '../local/shell.js';
import { supervise } from '../local/supervise.js';
import { startTogether, stopTogether } from '../local/together.js';
import { interruptSignal } from './interrupt.js';
import { examples, jsonOption } from './options.js';
import { portNumber, SERVE_PORT } from './port.js';
import { printable, printJson, printTable } from './terminal.js';

interface Options {
  port: number;
  uiPort: number;
  servePort?: number;
  useMinio?: boolean;
  json?: boolean;
}

/** One of our own commands that runs beside the services. */
interface Companion {
  args: [name: string, ...rest: string[]];
  /** What it logs once it has started. */
  ready: RegExp;
  url?: string;
}

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

function companions({ servePort }: Options): Companion[] {
  return [
    { args: ['worker'], ready: /The worker is ready/ },
    {
      args: ['serve', '--port', `${servePort}`],
      ready: /The server is ready/,
      url: `http://127.0.0.1:${servePort}`,
    },
  ];
}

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
  const { loadSettings } = await import('../settings.js');
  const { dataDir, logLevel, staging = devPath(dataDir, 'staging') } = loadSettings();
  // Before we take over Ctrl-C, so that it still ends a long installation.
  for (const program of SERVICE_PROGRAMS) await ensureProgram(program);

  const interrupt = interruptSignal();
  const interrupted = once(interrupt, 'abort').then(() => console.error('Stopping...'));
  console.error('Starting Temporal, PostgreSQL, memcached and MinIO...');
  await withDevServices({ ...options, dataDir }, async (dev) => {
    if (interrupt.aborted) return;
    options.servePort = await chooseServePort(options.servePort);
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
    const running = await startTogether(
      companions(options).map(({ args, ready }) =>
        supervise(
          {
            name: `stocktake ${args[0]}`,
            command: [process.execPath, MAIN, ...args],
            env,
            logFile: devPath(dataDir, `${args[0]}.log`),
            isReady: (output) => ready.test(output),
          },
          (problem) => console.error(problem.split('\n').map(printable).join('\n')),
        ),
      ),
    );
    try {
      if (!interrupt.aborted) printSummary(dev, dataDir, options);
      const failure = await Promise.race([interrupted, ...dev.services.map((service) => service.ended)]);
      if (failure) throw new PermanentError(failure);
    } finally {
      await stopTogether(running);
    }
  });
}

/** Many programs take 8080, and that is no reason not to start. */
async function chooseServePort(port: number | undefined): Promise<number> {
  return choosePort('The server', port ?? (await freePort(SERVE_PORT)));
}

function withoutVariables(env: NodeJS.ProcessEnv, pattern: RegExp): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !pattern.test(name)));
}

/** Passwords and keys stay in their files, since this output often ends up in a log. */
function printSummary(dev: DevServices, dataDir: string, options: Options): void {
  const { env, envFile, s3Env, s3EnvFile } = dev;
  const database = new URL(env.STOCKTAKE_DATABASE_URL);
  database.password = '';
  const services = {
    Temporal: env.TEMPORAL_ADDRESS,
    'Temporal UI': `http://127.0.0.1:${options.uiPort}`,
    PostgreSQL: database.href,
    memcached: env.STOCKTAKE_MEMCACHED,
    MinIO: s3Env.AWS_ENDPOINT_URL,
    ...Object.fromEntries(
      companions(options).map(({ args: [name], url }) => [name, url ?? devPath(dataDir, `${name}.log`)]),
    ),
  };
  if (options.json) {
    printJson({ services, dataDir, envFile, s3EnvFile });
    return;
  }
  printTable(['Service', 'Where'], Object.entries(services));
  console.log(`
Other stocktake commands find these services by themselves. For other programs, export
${Object.keys(env).join(', ')}:
  . ${shellLine([envFile])}
To use MinIO in place of your own S3, export AWS_ENDPOINT_URL and its keys:
  . ${shellLine([s3EnvFile])}

Ready. Ctrl-C stops everything and keeps the data.`);
}
