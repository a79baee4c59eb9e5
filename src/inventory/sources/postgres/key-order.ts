// Key ranges hold each key exactly once only if their boundaries ascend, and all are read in one order. That order
// is the key's `<`: its own type and collation, so that its index serves, whichever those are. Sort with
// `USING <`, since a type whose operators are not on the search path (often citext) is compared as text.
import type pg from 'pg';
import type { ObjectQuery } from './objects.js';
import { tryQuery } from './transaction.js';

export interface KeyOrder {
  /** The same wherever and whenever keys compare alike. */
  name: string;
  /** Gives a value of the key's type the key's collation. */
  collate(value: string): string;
}

export async function findKeyOrder(client: pg.Client, query: ObjectQuery): Promise<KeyOrder> {
  // A UNION of two collations has none, and compares with a literal in the default one.
  const { rows } = await client.query<{ type: string; collation: string | null; locale: string | null }>(`
    SELECT type, name AS collation, CASE WHEN name = '"default"' THEN (
      SELECT string_agg(value, ' ' ORDER BY setting) FROM pg_database d, jsonb_each_text(to_jsonb(d)) AS s (setting, value)
      WHERE datname = current_database() AND setting ~ 'coll|locale|icu'
    ) END AS locale
    FROM (
      SELECT oid::regtype::text AS type,
        CASE WHEN typcollation <> 0 THEN coalesce(pg_collation_for(key), '"default"') END AS name
      FROM (SELECT (SELECT ${query.key} ${query.fromBucket} AND false) AS key) AS t, pg_type WHERE oid = pg_typeof(key)
    ) AS found`);
  const { type, collation, locale } = rows[0] as (typeof rows)[number];
  return {
    name: [type, collation, locale].filter(Boolean).join(' '),
    collate: (value) => (collation ? `${value} COLLATE ${collation}` : value),
  };
}

/** Whether no key sorts before the one in front of it. Null, the open end of a range, is passed over. */
export async function ascend(
  client: pg.Client,
  query: ObjectQuery,
  keys: (string | null)[],
): Promise<boolean> {
  const given = keys.filter((key) => key !== null);
  if (given.length < 2) return true;
  // Keys that were chosen before the key's type changed may not even be values of it.
  const descents = await tryQuery(
    client,
    `
    SELECT FROM (
      SELECT key, lag(key) OVER (ORDER BY n) AS before FROM unnest(${query.keyArray(given)}) WITH ORDINALITY AS b (key, n)
    ) AS pairs WHERE key < before LIMIT 1`,
  );
  return descents?.length === 0;
}
