import { type Command, InvalidArgumentError } from 'commander';
import type { Settings } from '../settings/settings.js';
import { ROLE_NAMES, ROLES, type Role } from '../workers/service/roles.js';
import { interruptSignal } from './common/interrupt.js';
import { examples, portNumber, positiveInteger } from './common/options.js';

interface Flags extends Pick<Partial<Settings>, `${Role}Concurrency`> {
  role?: Role[];
  port?: number;
  host?: string;
}

export function define(command: Command): void {
  command.option('--role <roles...>', `any of ${ROLE_NAMES.join(', ')} (default: all)`, addRoles);
  for (const role of ROLE_NAMES) {
    command.option(
      `--${role}-concurrency <n>`,
      'how many activities of that role run at once',
      positiveInteger,
    );
  }
  command
    .option('--port <port>', 'serve /healthz and /metrics on this port', portNumber)
    .option('--host <address>', 'the address for --port (default: 127.0.0.1)')
    .addHelpText(
      'after',
      `\nRoles:\n${ROLE_NAMES.map((role) => `  ${role.padEnd(10)}${ROLES[role]}`).join('\n')}`,
    )
    .addHelpText(
      'after',
      examples(
        'STOCKTAKE_SOURCE=postgres://reader@db.example.com/meta stocktake worker --port 9464',
        'STOCKTAKE_STAGING=s3://staging stocktake worker --role copy,transfer --copy-concurrency 8',
      ),
    )
    .action(run);
}

function addRoles(text: string, earlier: Role[] = []): Role[] {
  const roles = text.split(',').flatMap((name) => (name === 'all' ? ROLE_NAMES : (name.trim() as Role)));
  if (roles.every((role) => ROLE_NAMES.includes(role))) return [...new Set([...earlier, ...roles])];
  throw new InvalidArgumentError(`The roles are ${ROLE_NAMES.join(', ')}.`);
}

async function run({ role: roles = ROLE_NAMES, port, host, ...concurrency }: Flags): Promise<void> {
  const signal = interruptSignal();
  const { loadTemporalConfig } = await import('../temporal/config.js');
  const { createLogger } = await import('../base/log.js');
  const { loadSettings } = await import('../settings/settings.js');
  const settings = loadSettings({ ...concurrency, workerPort: port, workerHost: host });
  const { runService } = await import('../workers/service/service.js');

  const log = createLogger(settings.logLevel ?? 'info');
  const temporal = { ...loadTemporalConfig(), waitForServer: true };
  await runService({ roles, settings, temporal, log, signal });
}
