import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';

/** Where a program can be had, by each installer's own name for its package. */
export interface Program {
  apt?: string;
  /** The system service that the apt package starts unasked. */
  aptService?: string;
  brew?: string;
  conda?: string;
  /** The address of its makers' own .tar.gz for this machine. */
  download?: () => string;
  /** Its x86-64 build from conda-forge needs no other package, so it can be emulated. */
  emulable?: boolean;
}

const POSTGRES_CLIENT = { apt: 'postgresql-client', brew: 'postgresql@17', conda: 'postgresql' };
const POSTGRES_SERVER = { ...POSTGRES_CLIENT, apt: 'postgresql', aptService: 'postgresql' };

export const PROGRAMS = {
  temporal: { brew: 'temporal', conda: 'temporalio-cli', download: temporalDownload, emulable: true },
  postgres: POSTGRES_SERVER,
  memcached: { apt: 'memcached', aptService: 'memcached', brew: 'memcached', conda: 'memcached' },
  minio: { brew: 'minio', conda: 'minio-server', emulable: true },
  psql: POSTGRES_CLIENT,
  pgbench: POSTGRES_SERVER,
  pg_dump: POSTGRES_CLIENT,
  pgbouncer: { apt: 'pgbouncer', aptService: 'pgbouncer', brew: 'pgbouncer', conda: 'pgbouncer' },
  pigz: { apt: 'pigz', brew: 'pigz', conda: 'pigz' },
  rclone: { apt: 'rclone', brew: 'rclone', conda: 'rclone' },
  aws: { apt: 'awscli', brew: 'awscli', conda: 'awscli' },
  chromium: { apt: 'chromium', brew: 'chromium' },
  php: { apt: 'php-cli', brew: 'php', conda: 'php' },
  python3: { apt: 'python3', brew: 'python', conda: 'python' },
  curl: { apt: 'curl', brew: 'curl', conda: 'curl' },
  weed: { brew: 'seaweedfs', conda: 'seaweedfs', emulable: true },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;

export const SERVICE_PROGRAMS: ProgramName[] = ['temporal', 'postgres', 'memcached', 'minio'];

function temporalDownload(): string {
  const site = process.env.STOCKTAKE_TEMPORAL_MIRROR || 'https://temporal.download';
  const arch = process.arch === 'x64' ? 'amd64' : process.arch;
  return `${site}/cli/archive/latest?platform=${process.platform}&arch=${arch}`;
}

/** A path among the programs that Stocktake installed, in the user's cache directory. */
export function cachePath(...names: string[]): string {
  return join(envPaths('stocktake', { suffix: '' }).cache, 'programs', ...names);
}

/** Looks on PATH, then where packages put programs that they leave off PATH, then in our cache. */
export function findProgram(name: ProgramName): string | undefined {
  const { brew }: Program = PROGRAMS[name];
  const folders = [
    process.env.PATH,
    ...debianPostgresFolders(),
    '/usr/sbin',
    `${process.env.HOMEBREW_PREFIX ?? '/opt/homebrew'}/opt/${brew}/bin`,
    `/usr/local/opt/${brew}/bin`,
    cachePath('bin'),
    cachePath('emulated'),
  ];
  return which.sync(name, { path: folders.join(delimiter), nothrow: true }) ?? undefined;
}

/** Whether the program runs under an emulator, so that its speed says little. */
export function isEmulated(name: ProgramName): boolean {
  return findProgram(name) === cachePath('emulated', name);
}

/** Newest first. */
function debianPostgresFolders(): string[] {
  const root = '/usr/lib/postgresql';
  const versions = existsSync(root) ? readdirSync(root) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(root, version, 'bin'));
}
