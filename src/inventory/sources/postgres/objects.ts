import pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { arraySql } from '../../../database/literals.js';
import { type Field, type FieldName, findField } from '../../../report-format/fields.js';
import type { Scope } from '../../../report-format/manifest.js';
import type { HashRange, KeyRange, Region } from '../../job/regions.js';
import { RAISE_NULL_KEY } from './errors.js';
import { type Layout, subquery } from './layouts.js';
import { inBucket, type Placement } from './placement.js';

const SQL_TYPES = { string: 'text', boolean: 'boolean', int64: 'int8', timestamp: 'timestamptz' } as const;
const EMPTY_IN_DELETE_MARKER: FieldName[] = ['Size', 'ETag', 'IsMultipartUploaded'];
/** Up to this many hash ranges are spelled out, so that an index can serve each. */
const SPELLED_RANGES = 16;

export interface ObjectColumns {
  /** The SQL for each field that the layout has. */
  fields: Map<FieldName, string>;
  /** The names of its other columns. */
  others: string[];
}

/** The SQL for the objects of one job. */
export interface ObjectQuery extends ObjectColumns {
  /** What key ranges are ranges of. */
  key: string;
  /** The column `storage_key`, if the layout has it and the job is to go by it. */
  storageKey?: string;
  /** The condition for the rows of the bucket. */
  ofBucket: string;
  /** `FROM ... WHERE ...` for every row of the bucket. More conditions may follow. */
  fromBucket: string;
  /** `FROM ... WHERE ...` for the job's objects, or those in a region. More conditions may follow. */
  from(region?: Region): string;
  /** The given keys as an array of the key's own type and collation. */
  keyArray(keys: string[]): string;
  /** The select list that gives fields as rows.ts defines them. */
  values(fields: Field[]): string;
}

export async function describeObjects(client: pg.Client, layout: Layout): Promise<ObjectColumns> {
  const result = await client.query(`SELECT * FROM ${subquery(layout.objects)} LIMIT 0`);
  const columns: ObjectColumns = { fields: new Map(), others: [] };
  for (const { name } of result.fields) {
    const field = findField(name)?.name;
    if (!field) columns.others.push(name);
    else if (columns.fields.has(field))
      throw new PermanentError(`The \`objects\` SELECT gives ${field} twice.`);
    else columns.fields.set(field, `t.${pg.escapeIdentifier(name)}`);
  }
  const needed = [
    !columns.fields.has('Key') && 'key',
    layout.buckets && !columns.others.includes('bucket_id') && !columns.fields.has('Bucket') && 'bucket_id',
    layout.shards && !columns.others.includes('key_hash') && 'key_hash',
    columns.fields.has('VersionId') &&
      !columns.fields.has('IsLatest') &&
      'is_latest, since it has version_id',
  ].find(Boolean);
  if (needed) throw new PermanentError(`The \`objects\` SELECT needs a column ${needed}. Name one with AS.`);
  if (!layout.buckets && columns.others.includes('bucket_id') && !columns.fields.has('Bucket')) {
    throw new PermanentError(
      'The `objects` SELECT has a bucket_id. Add a `buckets` SELECT, or name the column bucket.',
    );
  }
  return columns;
}

export async function objectQuery(
  client: pg.Client,
  placement: Placement,
  scope: Scope,
): Promise<ObjectQuery> {
  const columns = await describeObjects(client, placement.layout);
  const [bucket, latest, marker] = (['Bucket', 'IsLatest', 'IsDeleteMarker'] as const).map((name) =>
    columns.fields.get(name),
  );
  const storageColumn = columns.others.find(
    (name) => placement.byStorageKey && /^storage[_ -]?key$/i.test(name),
  );
  const storageKey = storageColumn && `t.${pg.escapeIdentifier(storageColumn)}`;
  // No index has Supabase's storage key.
  const key = (!placement.layout.stored && storageKey) || (columns.fields.get('Key') as string);
  const current = scope.versions === 'current';
  const ofBucket = bucket
    ? `${bucket}::text = ${pg.escapeLiteral(scope.bucket)}`
    : placement.bucket.id !== undefined
      ? inBucket(placement)
      : 'true';
  const fromBucket = `FROM ${subquery(placement.layout.objects)} WHERE ${ofBucket}`;
  const conditions = [
    scope.prefix &&
      `${key}::text COLLATE "C" LIKE ${pg.escapeLiteral(`${scope.prefix.replace(/[\\%_]/g, '\\$&')}%`)}`,
    placement.byStorageKey && `${storageKey ?? key}::text <> ''`,
    // An old version with a storage key still has its object.
    current && latest && !storageKey && `${latest}::boolean IS NOT FALSE`,
    current && marker && `${marker}::boolean IS NOT TRUE`,
  ];

  function value({ name, type }: Field): string {
    const typed = `${columns.fields.get(name)}::${SQL_TYPES[type]}`;
    if (name === 'Key' && storageKey) return `${storageKey}::text`;
    if (name === 'Key') return `coalesce(${typed}, ${RAISE_NULL_KEY})`;
    if (name === 'VersionId') return `nullif(${typed}, 'null')`;
    const blanked = marker && !current && EMPTY_IN_DELETE_MARKER.includes(name);
    return blanked ? `CASE WHEN ${marker}::boolean IS NOT TRUE THEN ${typed} END` : typed;
  }

  return {
    ...columns,
    key,
    storageKey,
    ofBucket,
    fromBucket,
    keyArray(keys) {
      // Only the second choice is ever taken, but the first lends it a type. The planner folds both to a constant.
      return `CASE WHEN false THEN (SELECT ARRAY[${key}] FROM ${subquery(placement.layout.objects)}) ELSE ${arraySql(keys)} END`;
    },
    values: (fields) => fields.map(value).join(', '),
    from(region) {
      const inRegion = region
        ? [inKeys(key, region.keys), placement.layout.shards && inHashes(region.hashes)]
        : [];
      return [fromBucket, ...conditions, ...inRegion].filter(Boolean).join(' AND ');
    },
  };
}

/** Keys compare in their own type and collation, so that their index serves, whichever those are. */
export function inKeys(key: string, { from, to }: KeyRange): string {
  const lower = from !== null && `${key} >= ${pg.escapeLiteral(from)}`;
  const upper = to !== null && `${key} < ${pg.escapeLiteral(to)}`;
  return [lower, upper].filter(Boolean).join(' AND ') || 'true';
}

export function inHashes(ranges: HashRange[]): string {
  const between = (from?: number, to?: number): string => `t.key_hash >= ${from} AND t.key_hash < ${to}`;
  if (ranges.length <= SPELLED_RANGES) return `(${ranges.map((range) => between(...range)).join(' OR ')})`;
  // A binary search among the boundaries: a hash is inside when an odd number of them lie at or below it.
  // PostgreSQL has a fast path for float8. Written with <>, the planner takes it to keep nearly every row, as it does.
  const bounds = ranges.flat();
  return `${between(bounds[0], bounds.at(-1))} AND width_bucket(t.key_hash::float8, '{${bounds}}'::float8[]) & 1 <> 0`;
}

export interface PlanNode {
  'Node Type': string;
  'Plan Rows': number;
  'Total Cost': number;
  'Relation Name'?: string;
  Schema?: string;
  Alias?: string;
  Output?: string[];
  Filter?: string;
  'Index Cond'?: string;
  Plans?: PlanNode[];
}

export async function explain(client: pg.Client, statement: string): Promise<PlanNode> {
  const { rows } = await client.query(`EXPLAIN (VERBOSE, FORMAT JSON) ${statement}`);
  return rows[0]['QUERY PLAN'][0].Plan;
}
