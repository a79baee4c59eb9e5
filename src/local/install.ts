import { mkdir } from 'node:fs/promises';
import { messageOf, PermanentError } from '../base/errors.js';
import type { InstallOptions } from './installers.js';
import { takeLock } from './lock.js';
import { cachePath, findProgram, type Program } from './programs.js';

/** The path of a program, which is installed first if this machine lacks it. */
export async function ensureProgram(program: Program, options: InstallOptions = {}): Promise<string> {
  const found = findProgram(program);
  if (found) return found;
  await mkdir(cachePath(), { recursive: true });
  // One lock for all programs, since package managers do not run side by side either.
  const release = await takeLock(`${cachePath()}.lock`, { staleMs: 30_000, waitMs: 1_800_000 });
  if (!release)
    throw new PermanentError(`Another process has been installing into ${cachePath()} for half an hour.`);
  try {
    return findProgram(program) ?? (await install(program, options));
  } finally {
    await release();
  }
}

async function install(program: Program, options: InstallOptions): Promise<string> {
  const { installersOf, isOnPath } = await import('./installers.js');
  const { name } = program;
  const failures: string[] = [];
  for (const installer of installersOf(program)) {
    let reason = `${installer.needs} is not installed`;
    if (isOnPath(installer.needs)) {
      console.error(`Installing ${name} ${installer.how}...`);
      try {
        await installer.install(options);
        const path = findProgram(program);
        if (path) return path;
        reason = `the package has no program named ${name}`;
      } catch (error) {
        reason = messageOf(error);
      }
    }
    failures.push(`  ${installer.command}\n      (${reason.replaceAll('\n', '\n       ')})`);
  }
  throw new PermanentError(
    `Cannot install ${name}. Put it on PATH, or install it with one of these:\n${failures.join('\n')}`,
  );
}
