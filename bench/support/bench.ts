import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  isEmulated,
  type LocalMemcached,
  type LocalMinio,
  type LocalPostgres,
  type LocalTemporal,
  PROGRAMS,
  type Program,
  type Service,
  startMemcached,
  startMinio,
  startPostgres,
  startTemporal,
  stopTogether,
} from '../../src/local/index.js';
import type { MemcachedOptions } from '../../src/local/memcached.js';
import type { PostgresOptions } from '../../src/local/postgres.js';
import { isolateProcess } from '../../test/support/environment.js';
import { processorSeconds } from './usage.js';

/** What a benchmark is given. Every server and directory from here is gone when it ends. */
export interface Bench {
  /** Multiplies the size of the inputs. */
  scale: number;
  tempDir(): string;
  temporal(): Promise<LocalTemporal>;
  postgres(settings?: PostgresOptions['settings']): Promise<LocalPostgres>;
  memcached(options?: MemcachedOptions): Promise<LocalMemcached>;
  minio(): Promise<LocalMinio>;
  /** The processor time that emulated servers have used so far, for reading before and after a measure. */
  emulatedSeconds(): number;
}

export async function withBench(scale: number, run: (bench: Bench) => Promise<void>): Promise<void> {
  const root = mkdtempSync(join(tmpdir(), 'stocktake-bench-'));
  const tempDir = (): string => mkdtempSync(join(root, 'dir-'));
  const removeAll = (): void => rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  const onInterrupt = (): void => {
    removeAll();
    process.exit(130);
  };
  process.once('SIGINT', onInterrupt).once('SIGTERM', onInterrupt);

  isolateProcess({ STOCKTAKE_DATA_DIR: tempDir() });

  const servers = new Map<Service, Program>();
  async function track<T extends Service>(program: Program, starting: Promise<T>): Promise<T> {
    const server = await starting;
    servers.set(server, program);
    if (isEmulated(program))
      console.error(`${program.name} is emulated here, and far slower than a native server.`);
    return server;
  }

  try {
    await run({
      scale,
      tempDir,
      temporal: () => track(PROGRAMS.temporal, startTemporal({ dir: tempDir() })),
      postgres: (settings) => track(PROGRAMS.postgres, startPostgres({ dir: tempDir(), settings })),
      memcached: (options) => track(PROGRAMS.memcached, startMemcached(options)),
      minio: () => track(PROGRAMS.minio, startMinio({ dir: tempDir() })),
      emulatedSeconds: () =>
        [...servers].reduce(
          (sum, [{ pid }, program]) => sum + (isEmulated(program) ? processorSeconds(pid) : 0),
          0,
        ),
    });
  } finally {
    await stopTogether([...servers.keys()]);
    process.off('SIGINT', onInterrupt).off('SIGTERM', onInterrupt);
    removeAll();
  }
}
