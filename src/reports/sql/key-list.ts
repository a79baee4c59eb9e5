import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { quotedString } from '@duckdb/node-api';
import { PermanentError } from '../../base/errors.js';
import { select, type Workspace } from './workspace.js';

export interface KeyListOptions {
  /** For `rclone --files-from-raw`, which is the default, or for S3 Batch Operations. */
  format?: 'rclone' | 'batch';
  path: string;
  /** Leave out the keys that rclone would misread, instead of refusing to write the list. */
  skipUnlistable?: boolean;
}

export interface WrittenList {
  path: string;
  keys: number;
  skipped: number;
}

/**
 * Keys that rclone would take for another object. It splits the list at line ends, drops slashes at either
 * end of a name, and cleans paths of empty parts and dots. It also spells control characters as U+2400 to
 * U+2421 and a dot as U+FF0E, escaped by U+201B, and reads those back.
 */
const UNLISTABLE = String.raw`regexp_matches(key, '[\x00-\x1f\x7f\x{2400}-\x{2421}\x{201b}]|(^|/)[.\x{ff0e}]{0,2}(/|$)')`;

/** Writes the column `key` of the SELECT `keys`, in order. The file appears whole or not at all. */
export async function writeKeyList(
  workspace: Workspace,
  keys: string,
  bucket: string,
  options: KeyListOptions,
): Promise<WrittenList> {
  const { format = 'rclone', skipUnlistable } = options;
  const line = format === 'rclone' ? 'key' : batchLine(bucket);
  const [unlistable = { skipped: 0, example: '' }] = await select<{ skipped: number; example: string }>(
    workspace,
    'Collecting keys',
    `CREATE OR REPLACE TABLE listed AS SELECT key, ${format === 'rclone' ? UNLISTABLE : 'false'} AS unlistable
       FROM (${keys});
     SELECT count(*) AS skipped, min(key) AS example FROM listed WHERE unlistable`,
  );
  if (unlistable.skipped > 0 && !skipUnlistable) {
    throw new PermanentError(
      `rclone would take ${unlistable.skipped} of the keys for other objects, such as ${JSON.stringify(unlistable.example)}, ` +
        'so no list was written. Use --format batch, which can hold any key, or leave them out with --skip-unlistable.',
    );
  }

  const path = resolve(options.path);
  const partial = `${path}.${randomUUID()}.partial`;
  await mkdir(dirname(path), { recursive: true });
  try {
    const [written] = await select<{ Count: number }>(
      workspace,
      'Writing the list',
      `COPY (SELECT ${line} FROM listed WHERE NOT unlistable ORDER BY key) TO ${quotedString(partial)}
       (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', PRESERVE_ORDER true)`,
    );
    await rename(partial, path);
    return { path, keys: written?.Count ?? 0, skipped: unlistable.skipped };
  } finally {
    await rm(partial, { force: true });
  }
}

function batchLine(bucket: string): string {
  return `${quotedString(`${encodeURIComponent(bucket)},`)} || replace(url_encode(key), '%2F', '/')`;
}
