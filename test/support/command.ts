import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa, type Options } from 'execa';
import { inject } from 'vitest';
import { isolatedEnv } from './environment.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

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
