import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SEARCH_ATTRIBUTES } from '../base/search-attributes.js';
import { ensureProgram } from './install.js';
import { choosePort, LOOPBACK } from './ports.js';
import { type Service, startProcess } from './process.js';
import { PROGRAMS } from './programs.js';

export interface TemporalOptions {
  dir: string;
  port?: number;
  /** Without it there is no web UI. */
  uiPort?: number;
  /** Server settings, such as `{ 'history.maximumSignalsPerExecution': 50 }`. */
  dynamicConfig?: Record<string, string | number | boolean>;
}

export interface LocalTemporal extends Service {
  address: string;
}

/** A server killed while it creates its tables leaves a database that it can never open again. */
const COMPLETE_MARKER = 'database/complete';

/** Whether a server has run in `dir`, and so may have left workflows there. */
export function hasTemporalDatabase(dir: string): boolean {
  return existsSync(join(dir, COMPLETE_MARKER));
}

export async function startTemporal(options: TemporalOptions): Promise<LocalTemporal> {
  const program = await ensureProgram(PROGRAMS.temporal);
  const port = await choosePort('Temporal', options.port);
  const ui = options.uiPort ? `--ui-port=${await choosePort("Temporal's UI", options.uiPort)}` : '--headless';

  const database = resolve(options.dir, 'database');
  if (!hasTemporalDatabase(options.dir)) await rm(database, { recursive: true, force: true });
  await mkdir(database, { recursive: true, mode: 0o700 });

  const settings = {
    'frontend.enableServerVersionCheck': false,
    // One server gains nothing from partitions, and each would have to be loaded and polled.
    'matching.numTaskqueueReadPartitions': 1,
    'matching.numTaskqueueWritePartitions': 1,
    ...options.dynamicConfig,
  };
  const server = await startProcess({
    name: 'Temporal',
    command: [
      program,
      'server',
      'start-dev',
      `--ip=${LOOPBACK}`,
      `--port=${port}`,
      ui,
      `--db-filename=${join(database, 'temporal.db')}`,
      '--sqlite-pragma=journal_mode=WAL',
      ...Object.entries(settings).map(
        ([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`,
      ),
      '--disable-config-file',
      ...SEARCH_ATTRIBUTES.map((name) => `--search-attribute=${name}=Keyword`),
    ],
    // Collecting garbage less often saves processor time for a few megabytes.
    env: { GOGC: '400' },
    logFile: join(options.dir, 'temporal.log'),
    // All that it has acknowledged is in SQLite, and an orderly stop takes seconds.
    stopSignal: 'SIGKILL',
    // The port opens earlier, but this line comes once the search attributes are registered.
    isReady: (output) => /Server: +\S+:\d+/.test(output),
  });
  await writeFile(join(options.dir, COMPLETE_MARKER), '');
  return { ...server, port, address: `${LOOPBACK}:${port}` };
}
