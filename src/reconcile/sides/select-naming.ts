import type pg from 'pg';
import { arraySql, textsSql } from '../../database/literals.js';
import type { HashRange } from '../../inventory/job/regions.js';
import { subquery, VERSION_SEPARATOR } from '../../inventory/sources/postgres/layouts.js';
import { inHashes, type ObjectQuery, objectQuery } from '../../inventory/sources/postgres/objects.js';
import type { Placement } from '../../inventory/sources/postgres/placement.js';
import type { FieldName } from '../../report-format/fields.js';
import { type Answer, isoTime } from './side.js';

/** A default picture can have a million rows. Of those that say the same of an object, the oldest so many are given. */
const MOST_ALIKE_ROWS = 100;

type IsAmong = (column: string, values: string[]) => string;

/**
 * The rows that name any of the keys. These include some that an inventory leaves out, and that may yet own an object:
 * an old version, a row with a `key` but no `storage_key`, and a row of another bucket with that `storage_key`.
 */
export async function selectNaming(
  client: pg.Client,
  placement: Placement,
  hashes: HashRange[],
  keys: string[],
): Promise<Answer[]> {
  const { layout } = placement;
  const query = await objectQuery(client, placement, {
    source: '',
    bucket: placement.bucket.name,
    prefix: '',
    versions: 'current',
  });
  const { storageKey, ofBucket } = query;
  const field = (name: FieldName, type: string): string => `${query.fields.get(name) ?? 'NULL'}::${type}`;
  const key = field('Key', 'text');
  const conditions = [
    (layout.stored ? matchSupabase : matchTable)(query, keys, await comparison(client)),
    `${field('IsDeleteMarker', 'boolean')} IS NOT TRUE`,
    layout.shards && inHashes(hashes),
    (!storageKey || layout.shards || layout.stored) && ofBucket,
  ];
  const required = storageKey
    ? `${storageKey}::text <> '' AND ${ofBucket}`
    : `${field('IsLatest', 'boolean')} IS NOT FALSE`;
  const { rows } = await client.query<Omit<Answer, 'lastModified'> & { time: number | null }>(`
    SELECT key, id, "rowKey", size, time, "eTag", optional FROM (
      SELECT *, row_number() OVER (PARTITION BY key, size, "eTag", optional ORDER BY time, id) AS place FROM (
        SELECT coalesce(nullif(${storageKey ?? 'NULL'}::text, ''), ${key}) COLLATE "C" AS key, ${key} AS "rowKey",
          ${query.others.includes('id') ? 't.id' : 'NULL'}::text COLLATE "C" AS id, ${field('Size', 'int8')}::float8 AS size,
          floor(extract(epoch FROM ${field('LastModifiedDate', 'timestamptz')}) * 1000)::float8 AS time,
          ${field('ETag', 'text')} COLLATE "C" AS "eTag", (${required}) IS NOT TRUE AS optional
        FROM ${subquery(layout.objects)} WHERE ${conditions.filter(Boolean).join(' AND ')}
      ) AS naming
    ) AS numbered WHERE place <= ${MOST_ALIKE_ROWS}`);
  return rows.map(({ time, ...row }) => ({ ...row, lastModified: isoTime(time) }));
}

/**
 * Keys are compared as the text that an inventory gives, so no key can be invalid for a column's type. They keep the
 * column's collation, so that its index serves. If that ignores case, the extra rows match no candidate later.
 */
async function comparison(client: pg.Client): Promise<IsAmong> {
  const { rows } = await client.query('SHOW server_encoding');
  if (['UTF8', 'SQL_ASCII'].includes(rows[0].server_encoding))
    return (column, values) => `${column}::text = ANY (${textsSql(values)})`;
  // Another encoding would refuse the whole statement for one character that it lacks.
  return (column, values) => {
    const bytes = values.map((value) => `\\x${Buffer.from(value).toString('hex')}`);
    return `convert_to(${column}::text, 'UTF8') = ANY (${arraySql(bytes)}::bytea[])`;
  };
}

function matchTable({ fields, storageKey }: ObjectQuery, keys: string[], isAmong: IsAmong): string {
  const named = keys.filter(Boolean);
  const byKey = isAmong(fields.get('Key') as string, named);
  if (!storageKey) return byKey;
  return `(${isAmong(storageKey, named)} OR coalesce(${storageKey}::text, '') = '' AND ${byKey})`;
}

/** No index has the storage key, so it is taken apart: a bucket, then a name with or without a version. */
function matchSupabase(_query: ObjectQuery, keys: string[], isAmong: IsAmong): string {
  const [buckets, names] = [new Set<string>(), new Set<string>()];
  for (const key of keys) {
    const slash = key.indexOf('/');
    if (slash < 0) continue;
    const rest = key.slice(slash + 1);
    buckets.add(key.slice(0, slash));
    for (const end of [rest.length, rest.lastIndexOf('/'), rest.lastIndexOf(VERSION_SEPARATOR)])
      if (end > 0) names.add(rest.slice(0, end));
  }
  return `${isAmong('t.bucket_id', [...buckets])} AND ${isAmong('t.key', [...names])}`;
}
