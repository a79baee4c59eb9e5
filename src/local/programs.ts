import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';

export interface Download {
  url: string;
  sha256: string;
}

/** Where a program can be had, by each installer's own name for its package. */
export interface Program {
  /** The name of its file. */
  name: string;
  apt?: string;
  /** The system service that the apt package starts unasked. */
  aptService?: string;
  brew?: string;
  conda?: string;
  /** Its makers' own .tar.gz for this machine, if they have one. */
  download?: () => Download | undefined;
  /** Its x86-64 build from conda-forge needs no other package, so it can be emulated. */
  emulable?: boolean;
}

const TEMPORAL_VERSION = '1.7.0';
const TEMPORAL_SHA256: Record<string, string> = {
  linux_amd64: '8b5de72e622f4ae062d0d5d948ca398de6212d63b2f25766a1cb810a3dc2d0ed',
  linux_arm64: 'f78d8cf0353b4e04c9024f11e66eaba372f07efe9956de0f41cf03bd31c302f3',
  darwin_amd64: 'a289156e464bdbb667a125b5e94abeab98a74814771ea4828731970cab4e907c',
  darwin_arm64: '88a59ea7b1a51309a873e2a914360865123d5b36528d55f8d7c34c6d79007fda',
};

/** The programs behind the local services. */
export const PROGRAMS = {
  temporal: {
    name: 'temporal',
    brew: 'temporal',
    conda: 'temporalio-cli',
    download: temporalDownload,
    emulable: true,
  },
  postgres: {
    name: 'postgres',
    apt: 'postgresql',
    aptService: 'postgresql',
    brew: 'postgresql@17',
    conda: 'postgresql',
  },
  memcached: {
    name: 'memcached',
    apt: 'memcached',
    aptService: 'memcached',
    brew: 'memcached',
    conda: 'memcached',
  },
  minio: { name: 'minio', brew: 'minio', conda: 'minio-server', emulable: true },
} satisfies Record<string, Program>;

function temporalDownload(): Download | undefined {
  const site = process.env.STOCKTAKE_TEMPORAL_MIRROR || 'https://github.com/temporalio/cli/releases/download';
  const machine = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const url = `${site}/v${TEMPORAL_VERSION}/temporal_cli_${TEMPORAL_VERSION}_${machine}.tar.gz`;
  const sha256 = TEMPORAL_SHA256[machine];
  return sha256 ? { url, sha256 } : undefined;
}

/** A path among the programs that Stocktake installed, in the user's cache directory. */
export function cachePath(...names: string[]): string {
  return join(envPaths('stocktake', { suffix: '' }).cache, 'programs', ...names);
}

/** Looks on PATH, then where packages put programs that they leave off PATH, then in our cache. */
export function findProgram({ name, brew }: Program): string | undefined {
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
export function isEmulated(program: Program): boolean {
  return findProgram(program) === cachePath('emulated', program.name);
}

/** Newest first. */
function debianPostgresFolders(): string[] {
  const root = '/usr/lib/postgresql';
  const versions = existsSync(root) ? readdirSync(root) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(root, version, 'bin'));
}
