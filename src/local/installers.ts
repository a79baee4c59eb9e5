import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { execa } from 'execa';
import which from 'which';
import { shellLine } from '../base/shell.js';
import { cachePath, type Download, type Program } from './programs.js';

export interface InstallOptions {
  /** Use sudo without asking first. */
  yes?: boolean;
}

/** One way to install one program. */
export interface Installer {
  /** Completes "Installing temporal ...". */
  how: string;
  /** The tool without which this way is closed. */
  needs: string;
  /** What a user would type to do the same. */
  command: string;
  install(options: InstallOptions): Promise<void>;
}

const EMULATOR = 'qemu-x86_64-static';
const EMULATOR_LIBRARIES = '/usr/x86_64-linux-gnu';
const DOWNLOAD_ANSWER_MS = 10_000;

/** The ways to install a program on this kind of machine, best first. */
export function installersOf(program: Program): Installer[] {
  const { name } = program;
  const archive = program.download?.();
  const isLinux = process.platform === 'linux';
  const installers: Installer[] = [];
  if (program.apt && isLinux) installers.push(apt([program.apt], program.aptService));
  if (program.brew) installers.push(homebrew(program.brew));
  if (program.conda) installers.push(micromamba(name, program.conda));
  if (archive) installers.push(download(name, archive));
  if (program.conda && program.emulable && isLinux && process.arch === 'arm64')
    installers.push(emulation(name, program.conda));
  return installers;
}

function apt(packages: string[], service?: string): Installer {
  const options = '-y -q --no-install-recommends -o DPkg::Lock::Timeout=120';
  const command = `sudo apt-get update && sudo apt-get install ${packages.join(' ')}`;
  return {
    how: 'with apt',
    needs: 'apt-get',
    command,
    async install({ yes }) {
      // One broken repository fails the update, though the others may have all that we need.
      const steps = [
        'apt-get update -q',
        `DEBIAN_FRONTEND=noninteractive apt-get install ${options} ${packages.join(' ')} || exit`,
      ];
      // Debian starts what it installs. We run our own instance, so undo that, unless it was there before.
      if (service && !existsSync(`/etc/init.d/${service}`))
        steps.push(`systemctl disable --now ${service} || service ${service} stop || true`);
      const script = ['sh', '-c', steps.join('\n')];
      if (process.getuid?.() === 0) return run(script);
      if (!yes && !(await confirm(`Run "${command}"?`))) throw new Error('sudo was not allowed');
      return run(['sudo', ...script]);
    },
  };
}

function homebrew(formula: string): Installer {
  const words = ['brew', 'install', formula];
  return { how: 'with Homebrew', needs: 'brew', command: shellLine(words), install: () => run(words) };
}

function micromamba(name: string, condaPackage: string): Installer {
  const words = condaCreate(cachePath(name), condaPackage);
  const program = cachePath(name, 'bin', name);
  return {
    how: 'with micromamba',
    needs: 'micromamba',
    command: `${shellLine(words)} && export PATH=${shellLine([dirname(program)])}:"$PATH"`,
    async install() {
      await rm(cachePath(name), { recursive: true, force: true });
      await run(words);
      await link(program, name);
    },
  };
}

function download(name: string, { url, sha256 }: Download): Installer {
  const folder = cachePath(name);
  const unpack = ['-xzf', '-', '-C', folder, name];
  return {
    how: `from ${new URL(url).host}`,
    needs: 'tar',
    command: `curl -fL ${shellLine([url])} | sudo tar -xzf - -C /usr/local/bin ${name}`,
    async install() {
      // Only the answer has a deadline: the archive is large, and the line may be slow.
      const controller = new AbortController();
      const timer = setTimeout(() => controller.abort(new Error('no answer')), DOWNLOAD_ANSWER_MS);
      const response = await fetch(url, { signal: controller.signal }).finally(() => clearTimeout(timer));
      if (!response.ok) throw new Error(`HTTP status ${response.status}`);
      const input = new Uint8Array(await response.arrayBuffer());
      const found = createHash('sha256').update(input).digest('hex');
      if (found !== sha256) throw new Error(`the archive's SHA-256 is ${found}, and should be ${sha256}`);
      await mkdir(folder, { recursive: true });
      await execa('tar', unpack, { input });
      await link(cachePath(name, name), name);
    },
  };
}

/** Hides the emulator in a wrapper script, so that no other code knows about it. */
function emulation(name: string, condaPackage: string): Installer {
  const emulator = apt(['qemu-user-static', 'libc6-amd64-cross']);
  const words = condaCreate(cachePath(name), '--platform', 'linux-64', '--no-deps', condaPackage);
  return {
    how: 'for x86-64, to run under an emulator',
    needs: 'micromamba',
    command: `${emulator.command} && stocktake setup ${name}`,
    async install(options) {
      if (!isOnPath(EMULATOR) || !existsSync(`${EMULATOR_LIBRARIES}/lib/libc.so.6`))
        await emulator.install(options);
      await rm(cachePath(name), { recursive: true, force: true });
      await run(words);
      const line = shellLine([EMULATOR, '-L', EMULATOR_LIBRARIES, cachePath(name, 'bin', name)]);
      const draft = cachePath(name, 'wrapper');
      await writeFile(draft, `#!/bin/sh\nexec ${line} "$@"\n`, { mode: 0o755 });
      await mkdir(cachePath('emulated'), { recursive: true });
      await rename(draft, cachePath('emulated', name));
    },
  };
}

function condaCreate(prefix: string, ...words: string[]): string[] {
  return ['micromamba', 'create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...words];
}

/** A program is found only through this link, so a half-finished installation is never used. */
async function link(program: string, name: string): Promise<void> {
  await mkdir(cachePath('bin'), { recursive: true });
  await rm(cachePath('bin', name), { force: true });
  await symlink(program, cachePath('bin', name));
}

export function isOnPath(tool: string): boolean {
  return which.sync(tool, { nothrow: true }) !== null;
}

async function run([tool = '', ...args]: string[]): Promise<void> {
  const result = await execa(tool, args, { stdin: 'ignore', reject: false });
  if (result.failed)
    throw new Error(result.stderr.trim().split('\n').slice(-4).join('\n') || result.shortMessage);
}

async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  return /^y/i.test(answer.trim());
}
