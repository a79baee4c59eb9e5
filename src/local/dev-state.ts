import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { shellLine } from '../base/shell.js';
import { isListening } from './ports.js';
import { writePrivateFile } from './secrets.js';

/** The variables that lead to the services of `stocktake dev`. */
export type DevEnv = Record<'TEMPORAL_ADDRESS' | 'STOCKTAKE_DATABASE_URL' | 'STOCKTAKE_MEMCACHED', string>;

export const ENV_FILE = 'services.env';

export function devPath(dataDir: string, ...names: string[]): string {
  return join(dataDir, 'dev', ...names);
}

/** Undefined unless `stocktake dev` is running on this data directory. */
export async function runningDevEnv(dataDir: string): Promise<DevEnv | undefined> {
  try {
    const env = parseEnv(await readFile(devPath(dataDir, ENV_FILE), 'utf8')) as DevEnv;
    // The files outlast a kill or a power cut, and by then another process may have that id, or that port.
    process.kill(Number(await readFile(devPath(dataDir, 'pid'), 'utf8')), 0);
    return (await isListening(Number(env.TEMPORAL_ADDRESS.split(':')[1]))) ? env : undefined;
  } catch {
    return undefined;
  }
}

/** A private file that a shell can source. */
export function writeEnvFile(path: string, env: Record<string, string>): Promise<void> {
  const lines = Object.entries(env).map(([name, value]) => `export ${name}=${shellLine([value])}\n`);
  return writePrivateFile(path, lines.join(''));
}
