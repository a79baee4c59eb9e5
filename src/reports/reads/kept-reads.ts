// What `report reads` keeps: Parquet files of each key's last read, with the time that the logs cover as metadata.
//
// A file never changes. A run writes a new one that holds all that it found, and only then removes those. Everything
// in them is a maximum or a minimum, so two that are left by concurrent or killed runs give the same answers as one.
import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { quotedString } from '@duckdb/node-api';
import { messageOf, PermanentError } from '../../base/errors.js';
import { DAY } from '../../base/zones.js';
import type { WorkspaceOptions } from '../options.js';
import type { Report } from '../report.js';
import { select, type Workspace, withWorkspace } from '../sql/workspace.js';
import { type KeptReadsOptions, listFiles, placeOfReads, type ReadsPlace } from './files.js';
import { Coverage, type Span } from './log-coverage.js';

export interface KeptReads extends ReadsPlace {
  files: string[];
  /** By the `--url-prefix` with which the logs were given, so that a mistaken one does not vouch for their time. */
  coverage: Map<string, Coverage>;
}

/** With this much for DuckDB, the whole process stays under 2 GB. */
const DEFAULT_MEMORY = 1200 * 2 ** 20;

const NO_ROWS = `SELECT '' AS url_prefix, '' AS key, now() AS last_read, now() AS last_write WHERE false`;

export function withReadsWorkspace<T>(
  options: WorkspaceOptions,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return withWorkspace(options, work, DEFAULT_MEMORY);
}

/** Makes the view `kept_reads`, in which a key may have several rows. */
export async function loadKeptReads(
  workspace: Workspace,
  report: Report,
  options: KeptReadsOptions,
): Promise<KeptReads> {
  const place = await placeOfReads(report, options);
  const files = await download(workspace, place);
  const paths = `[${files.map((file) => quotedString(join(workspace.directory, file)))}]`;
  const text = 'Opening the reads';
  const rows = files.length > 0 ? `FROM read_parquet(${paths}, hive_partitioning = false)` : NO_ROWS;
  await select(workspace, text, `CREATE VIEW kept_reads AS ${rows}`);

  const coverage = new Map<string, Coverage>();
  const sql = `SELECT decode(value) AS json FROM parquet_kv_metadata(${paths}) WHERE key = 'coverage'`;
  for (const { json } of files.length > 0 ? await select<{ json: string }>(workspace, text, sql) : []) {
    for (const [urlPrefix, spans] of JSON.parse(json) as [string, Span[]][])
      coverage.set(urlPrefix, new Coverage([...spans, ...(coverage.get(urlPrefix)?.spans ?? [])]));
  }
  return { ...place, files, coverage };
}

/** Begins again if another run replaces a file meanwhile. */
async function download(workspace: Workspace, place: ReadsPlace): Promise<string[]> {
  const { storage, prefix } = place;
  const fetched = new Set<string>();
  for (let files = await listFiles(place); ; ) {
    for (const file of files.filter((file) => !fetched.has(file))) {
      const bytes = await storage.open(file);
      if (!bytes) continue;
      await pipeline(bytes, createWriteStream(join(workspace.directory, file)), { signal: workspace.signal });
      fetched.add(file);
    }
    const before = files;
    files = await listFiles(place);
    if (files.every((file) => fetched.has(file))) return [...fetched];
    if (`${files}` === `${before}`) throw new PermanentError(`Cannot read ${storage.locate(prefix)}*.`);
  }
}

/** Keeps the rows of the SELECT `added` with those that were loaded. */
export async function keepReads(workspace: Workspace, kept: KeptReads, added: string): Promise<void> {
  const { storage, prefix, files, coverage } = kept;
  const name = `${prefix}${Date.now()}-${randomUUID()}.parquet`;
  const path = join(workspace.directory, name);
  const spans = JSON.stringify(Array.from(coverage, ([urlPrefix, { spans }]) => [urlPrefix, spans]));
  await select(
    workspace,
    'Keeping the last reads',
    `COPY (
       SELECT url_prefix, key, max(last_read) AS last_read, max(last_write) AS last_write
       FROM (FROM kept_reads UNION ALL BY NAME ${added}) GROUP BY ALL
     ) TO ${quotedString(path)} (FORMAT parquet, COMPRESSION zstd, KV_METADATA {coverage: ${quotedString(spans)}})`,
  );
  await storage.put(name, createReadStream(path), workspace.signal).catch((error) => {
    if (!(error instanceof PermanentError)) throw error;
    throw new PermanentError(
      `${messageOf(error)}\nTo keep the reads in another folder, give --reads FOLDER.`,
    );
  });
  const isAbandoned = (key: string): boolean =>
    key.endsWith('.tmp') && Number.parseInt(key.slice(prefix.length), 10) < Date.now() - DAY;
  await storage.remove([...files, ...(await storage.list(prefix)).filter(isAbandoned)]);
}
