import type pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { FIELDS } from '../../../report-format/fields.js';
import type { PostgresSourceSettings } from './settings.js';

/** How a store keeps its metadata, as the SELECT statements that a source's settings describe. */
export type Layout = Pick<
  PostgresSourceSettings,
  'buckets' | 'shards' | 'chunkMap' | 'shardChunks' | 'transactionSeconds'
> & {
  objects: string;
  /** For Supabase, the rows that own an object in its backing bucket, each with a `storage_key`. */
  stored?: string;
};

/** Supabase can be set to put this before a version, in place of a slash. */
export const VERSION_SEPARATOR = '-$v-';

const SHARDED: Layout = {
  objects: `SELECT bucket_id, key_hash, ${FIELDS.slice(1)
    .map(({ column }) => column)
    .join(', ')} FROM s3db.objects`,
  buckets: 'SELECT id, name, owner FROM s3meta.buckets',
  shards: 'SELECT id, url FROM s3meta.shards',
  chunkMap: 'SELECT bucket_id, hash_from, hash_to, shard_id FROM s3meta.chunks',
  shardChunks: 'SELECT bucket_id, hash_from, hash_to, moving FROM s3db.chunks',
};

/** The values are those of Supabase's own S3 listing. Newer releases have columns for old versions. */
function supabase(columns: string[]): Layout {
  const isObject = columns.includes('is_delete_marker') ? 'is_delete_marker IS NOT TRUE' : 'true';
  const isCurrent = columns.includes('archived_at') ? 'archived_at IS NULL' : 'true';
  const version = columns.includes('version') ? "nullif(version, '')" : 'NULL';
  return {
    objects: `
      SELECT id, bucket_id, name COLLATE "C" AS key, coalesce((metadata ->> 'size')::numeric, 0) AS size,
        updated_at AS last_modified_date, metadata ->> 'eTag' AS e_tag, 'STANDARD' AS storage_class
        ${columns.includes('owner_id') ? ', owner_id AS object_owner' : ''}
      FROM storage.objects WHERE ${isObject} AND ${isCurrent}`,
    stored: `
      SELECT id, bucket_id, name COLLATE "C" AS key, (metadata ->> 'size')::numeric AS size,
        updated_at AS last_modified_date, metadata ->> 'eTag' AS e_tag,
        bucket_id || '/' || name || coalesce('${VERSION_SEPARATOR}' || ${version}, '') AS storage_key
      FROM storage.objects WHERE ${isObject}`,
    buckets: 'SELECT id, name FROM storage.buckets',
    // The hosted service ends a statement after two minutes.
    transactionSeconds: 100,
  };
}

/** The layout in the settings, or else the built-in one that the database has. */
export async function findLayout(client: pg.Client, settings: PostgresSourceSettings): Promise<Layout> {
  if (settings.objects) return { ...settings, objects: settings.objects };
  // The catalog answers whatever our privileges, so that a missing one is reported as such later.
  const { rows } = await client.query<{ sharded: boolean; columns: string[] }>(`
    SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 's3meta') AS sharded, ARRAY(
      SELECT attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
      JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'storage' AND relname = 'objects'
    ) AS columns`);
  if (rows[0]?.sharded) return SHARDED;
  if (rows[0]?.columns.includes('bucket_id')) return supabase(rows[0].columns);
  throw new PermanentError(
    "The database has neither the sharded layout (schema s3meta) nor Supabase's (table storage.objects). " +
      'Check its name, or describe your own layout as a source in stocktake.yaml.',
  );
}

/** One token of SQL. A comment or quote that is never closed runs to the end, so no text is scanned twice. */
const TOKEN = new RegExp(
  [
    /--[^\r\n]*/,
    /\/\*.*?(?:\*\/|$)/,
    /[Ee]'(?:[^'\\]|\\.|'')*'?/,
    /'[^']*'?/,
    /"[^"]*"?/,
    /(\$\w*\$).*?(?:\1|$)/,
    /[\w$]+|\S/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gs',
);

/** A layout's statement as something to select from. It may end in semicolons and comments. */
export function subquery(statement: string): string {
  let end: number | undefined;
  for (const { 0: token, index } of statement.matchAll(TOKEN)) {
    if (token === ';') end ??= index;
    else if (!token.startsWith('--') && !token.startsWith('/*')) end = undefined;
  }
  return `(\n${statement.slice(0, end)}\n) AS t`;
}
