import { availableParallelism, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, type JS, JSDuckDBValueConverter } from '@duckdb/node-api';
import { messageOf, PermanentError } from '../../base/errors.js';
import { DamagedReportError } from '../damage.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { withScratchDirectory } from './scratch.js';

const MAX_DEFAULT_MEMORY = 2 * 2 ** 30;
/** With less than this for each thread, DuckDB runs out of memory before it can spill. */
const MEMORY_A_THREAD = 256 * 2 ** 20;
const POLL_MS = 100;

/** An empty DuckDB database and a scratch directory. */
export interface Workspace extends WorkspaceOptions {
  connection: DuckDBConnection;
  directory: string;
  /** For the path of each data file in `directory`, where it came from. */
  origins: Map<string, string>;
}

/** Runs `work`, and removes the scratch directory however that ends. `usualMemory` is the most that it gets by default. */
export function withWorkspace<T>(
  options: WorkspaceOptions,
  work: (workspace: Workspace) => Promise<T>,
  usualMemory = MAX_DEFAULT_MEMORY,
): Promise<T> {
  const {
    signal,
    onProgress,
    indexOnly,
    tempDir = tmpdir(),
    memory = Math.min(usualMemory, defaultMemory()),
  } = options;
  requirePositiveIntegers({ memory });
  signal?.throwIfAborted();
  return withScratchDirectory(tempDir, async (directory) => {
    const instance = await DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      memory_limit: `${memory}B`,
      threads: `${Math.max(1, Math.min(availableParallelism(), Math.floor(memory / MEMORY_A_THREAD)))}`,
      temp_directory: join(directory, 'spill'),
      preserve_insertion_order: 'false',
    });
    let connection: DuckDBConnection | undefined;
    try {
      connection = await instance.connect();
      await connection.run(
        "SET TimeZone = 'UTC'; SET enable_progress_bar = true; SET enable_progress_bar_print = false",
      );
      return await work({
        connection,
        directory,
        origins: new Map(),
        signal,
        onProgress,
        indexOnly,
        memory,
        tempDir,
      });
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      connection?.closeSync();
      instance.closeSync();
    }
  });
}

/** Runs SQL and returns its rows, with every integer as a number. */
export function select<Row>(workspace: Workspace, text: string, sql: string): Promise<Row[]> {
  return watch(workspace, text, async () => {
    const result = await workspace.connection.runAndReadAll(sql);
    return result.convertRowObjects<JS>((value, type, converter) =>
      typeof value === 'bigint' ? Number(value) : JSDuckDBValueConverter(value, type, converter),
    ) as Row[];
  });
}

/** While `run` uses the connection, shows its progress and passes on an abort. Translates its errors. */
export async function watch<T>(workspace: Workspace, text: string, run: () => Promise<T>): Promise<T> {
  const { connection, signal, onProgress } = workspace;
  signal?.throwIfAborted();
  onProgress?.(text);
  // An interrupt that arrives between two statements is lost, so it is repeated.
  const timer = setInterval(() => {
    if (signal?.aborted) connection.interrupt();
    const { percentage } = connection.progress;
    onProgress?.(text, percentage > 0 ? percentage / 100 : undefined);
  }, POLL_MS);
  try {
    return await run();
  } catch (error) {
    signal?.throwIfAborted();
    throw translate(workspace, messageOf(error));
  } finally {
    clearInterval(timer);
  }
}

function translate({ origins }: Workspace, message: string): PermanentError {
  const [firstLine = ''] = message.split('\n');
  if (message.startsWith('Out of Memory')) {
    return new PermanentError(
      `${firstLine}\nAllow more with --memory, or name a larger disk with --temp-dir.`,
    );
  }
  const [path, file] = [...origins].find(([path]) => message.includes(path)) ?? [];
  if (!path || !file) return new PermanentError(message.replace('Failed to extract statements: ', ''));
  // DuckDB goes on to quote the data, and to suggest options that are not the user's to set.
  const reason =
    /^(Maximum line size|Expected Number of Columns|Value with unterminated).*/m.exec(message)?.[0] ?? '';
  const problem =
    `cannot be read: ${firstLine.replace(`Invalid Input Error: ${path}: `, '').replaceAll(path, file)} ${reason}`.trim();
  return new DamagedReportError([{ file, problem }]);
}

export function defaultMemory(): number {
  return Math.floor(
    Math.min(MAX_DEFAULT_MEMORY, totalmem() / 2, (process.constrainedMemory() || Infinity) / 2),
  );
}
