import { ensureProgram } from '../../src/local/install.js';
import type { InstallOptions } from '../../src/local/installers.js';
import { PROGRAMS, type Program } from '../../src/local/programs.js';

const POSTGRES_CLIENT = { ...PROGRAMS.postgres, apt: 'postgresql-client', aptService: undefined };
const PROMETHEUS = { apt: 'prometheus', aptService: 'prometheus', brew: 'prometheus', conda: 'prometheus' };

/** The programs that tests need besides the services. */
export const TEST_TOOLS = {
  aws: { apt: 'awscli', brew: 'awscli', conda: 'awscli' },
  chromium: { apt: 'chromium' },
  curl: { apt: 'curl', brew: 'curl', conda: 'curl' },
  nginx: { apt: 'nginx', aptService: 'nginx', brew: 'nginx', conda: 'nginx' },
  openssl: { apt: 'openssl', brew: 'openssl', conda: 'openssl' },
  pgbouncer: { apt: 'pgbouncer', aptService: 'pgbouncer', brew: 'pgbouncer', conda: 'pgbouncer' },
  php: { apt: 'php-cli', brew: 'php', conda: 'php' },
  prometheus: PROMETHEUS,
  promtool: PROMETHEUS,
  psql: POSTGRES_CLIENT,
  python3: { apt: 'python3', brew: 'python', conda: 'python' },
  weed: { brew: 'seaweedfs', conda: 'seaweedfs', emulable: true },
} satisfies Record<string, Partial<Program>>;

/** With those that only benchmarks and the recording of fixtures need. */
const TOOLS = {
  ...TEST_TOOLS,
  pg_dump: POSTGRES_CLIENT,
  pgbench: PROGRAMS.postgres,
  pigz: { apt: 'pigz', brew: 'pigz', conda: 'pigz' },
  rclone: { apt: 'rclone', brew: 'rclone', conda: 'rclone' },
} satisfies Record<string, Partial<Program>>;

/** The path of a tool, which is installed first if this machine lacks it. */
export function ensureTool(name: keyof typeof TOOLS, options?: InstallOptions): Promise<string> {
  return ensureProgram({ ...TOOLS[name], name }, options);
}
