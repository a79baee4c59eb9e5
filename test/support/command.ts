import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { execa, type Options } from 'execa';
import { inject } from 'vitest';
import { isolatedEnv, PROJECT } from './environment.js';

export const MAIN = join(PROJECT, 'dist/cli/main.js');

/** A new empty directory, removed after all tests. */
export function tempDir(): string {
  return mkdtempSync(join(inject('tempRoot'), 'dir-'));
}

/**
 * Runs the built command. Await it for `{ exitCode, stdout, stderr }`, or `kill` it first; it never rejects.
 * Unless told otherwise, each call has a new working directory and a new data directory.
 */
export function stocktake(
  args: string[],
  options: Pick<Options, 'env' | 'cwd' | 'input' | 'detached' | 'timeout'> = {},
) {
  return execa(process.execPath, [MAIN, ...args], {
    ...options,
    cwd: options.cwd ?? tempDir(),
    env: { ...isolatedEnv(), STOCKTAKE_DATA_DIR: tempDir(), ...options.env },
    extendEnv: false,
    reject: false,
    forceKillAfterDelay: false,
  });
}
