// Parquet tables that are stored with some facts about them, and are believed only if nothing has changed since.
//
// NAME.json holds the facts, each table's SHA-256 and its own. It is written last, and a table's file is named by its
// digest. So neither a kill nor a second writer can leave a mixture, or spoil what was there.
import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { quotedString } from '@duckdb/node-api';
import type { Storage } from '../../storage/storage.js';
import { select, type Workspace } from './workspace.js';

/** Raise this when the tables' columns or meaning change, and go on reading the old: pruned reports have no others. */
const VERSION = 1;

/** The path of each table, by its name. */
export type TablePaths = Record<string, string>;

export interface StoredTables<Facts> {
  storage: Storage;
  name: string;
  facts: Facts;
  digests: Record<string, string>;
}

/** Writes the result of a query to a new file in `directory`. */
export async function writeTable(workspace: Workspace, directory: string, query: string): Promise<string> {
  const path = join(directory, `${randomUUID()}.parquet`);
  await select(
    workspace,
    'Writing the folder index',
    `COPY (${query}) TO ${quotedString(path)} (COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE 4096)`,
  );
  return path;
}

/** SQL for the rows of several files. `file_index` tells which one a row is from. */
export function readTables(paths: string[]): string {
  return `read_parquet([${paths.map(quotedString).join(', ')}], hive_partitioning = false)`;
}

export async function putTables(
  storage: Storage,
  name: string,
  facts: object,
  paths: TablePaths,
  signal?: AbortSignal,
): Promise<void> {
  const digests: Record<string, string> = {};
  for (const [table, path] of Object.entries(paths)) {
    const digest = await digestOfStream(contentsOf(path));
    await storage.put(tableKey(name, table, digest), contentsOf(path), signal);
    digests[table] = digest;
  }
  const content = { version: VERSION, facts, digests };
  await storage.put(
    `${name}.json`,
    Buffer.from(JSON.stringify({ ...content, sha256: digestOf(content) })),
    signal,
  );
}

/** Undefined if they are missing or damaged. */
export async function findTables<Facts>(
  storage: Storage,
  name: string,
): Promise<StoredTables<Facts> | undefined> {
  const bytes = await storage.get(`${name}.json`);
  try {
    const { sha256, ...content } = JSON.parse(bytes?.toString() ?? '{}');
    if (content.version !== VERSION || sha256 !== digestOf(content)) return undefined;
    return { storage, name, facts: content.facts, digests: content.digests };
  } catch {
    return undefined;
  }
}

/** Puts tables in `directory`, as links if they are on disk. Undefined if one is missing or damaged. */
export async function fetchTables(
  { storage, name, digests }: StoredTables<unknown>,
  tables: readonly string[],
  directory: string,
): Promise<TablePaths | undefined> {
  const paths: TablePaths = {};
  for (const table of tables) {
    const key = tableKey(name, table, digests[table] ?? '');
    const [source, path] = [storage.locate(key), join(directory, `${randomUUID()}.parquet`)];
    const body = await storage.open(key);
    if (!body) return undefined;
    await (isAbsolute(source) ? symlink(source, path) : pipeline(body, createWriteStream(path)));
    if ((await digestOfStream(isAbsolute(source) ? body : contentsOf(path))) !== digests[table])
      return undefined;
    paths[table] = path;
  }
  return paths;
}

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** Opens the file only once it is read, which a refused write never does. */
async function* contentsOf(path: string): AsyncIterable<Buffer> {
  yield* createReadStream(path);
}

async function digestOfStream(body: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of body) hash.update(chunk);
  return hash.digest('hex');
}

function tableKey(name: string, table: string, digest: string): string {
  return `${name}.${table}.${digest.slice(0, 16)}.parquet`;
}
