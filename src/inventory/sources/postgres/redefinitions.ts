// PostgreSQL shows rows as of the snapshot, but finds them by the newest catalog. If a table was truncated,
// rewritten, swapped, attached or detached in between, or a view or function replaced, a query loses or doubles
// rows with no error. The snapshot shows that too: a catalog row that it sees was replaced by a transaction that
// has since committed.
import type pg from 'pg';

/** Objects below this id are PostgreSQL's own. */
const FIRST_USER_OID = 16384;

/** A table, view or index that the transaction has used, whether directly or inside a view or function. */
export interface UsedRelation {
  oid: number;
  name: string;
  /** Whether it was created after the snapshot. */
  created: boolean;
  /** Whether to name it in LOCK TABLE. A partition is locked with its parent. */
  lockable: boolean;
}

export async function usedRelations(client: pg.Client): Promise<UsedRelation[]> {
  const { rows } = await client.query<UsedRelation>(`
    SELECT relation AS oid, relation::regclass::text AS name, c.oid IS NULL AS created,
      (pg_identify_object('pg_class'::regclass, relation, 0)).type IN ('table', 'view')
        AND relispartition IS NOT TRUE AND has_table_privilege(relation, 'SELECT') AS lockable
    FROM pg_locks LEFT JOIN LATERAL (SELECT oid, relkind, relispartition FROM pg_class WHERE oid = relation LIMIT 1) c ON true
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= ${FIRST_USER_OID}
    ORDER BY relkind = 'v' DESC NULLS LAST, relation`);
  return rows;
}

/**
 * The name of one of the relations, or of a function that `statements` may call, whose definition has changed
 * since the snapshot.
 */
export async function findRedefined(
  client: pg.Client,
  relations: UsedRelation[],
  statements: string,
): Promise<string | undefined> {
  const created = relations.find((relation) => relation.created);
  if (created) return created.name;
  const oids = `'{${relations.map(({ oid }) => oid)}}'::oid[]`;
  const { rows } = await client.query<{ name: string; called: boolean }>(`
    SELECT name, called FROM (
      SELECT oid::regclass::text AS name, false AS called, xmax FROM pg_class WHERE oid = ANY (${oids})
      UNION ALL SELECT attrelid::regclass::text, false, xmax FROM pg_attribute WHERE attrelid = ANY (${oids})
      UNION ALL SELECT inhparent::regclass::text, false, xmax FROM pg_inherits WHERE inhparent = ANY (${oids})
      UNION ALL SELECT ev_class::regclass::text, false, xmax FROM pg_rewrite WHERE ev_class = ANY (${oids})
      UNION ALL SELECT nspname::text, false, xmax FROM pg_namespace
        WHERE oid = ANY (ARRAY(SELECT relnamespace FROM pg_class WHERE oid = ANY (${oids})))
      UNION ALL SELECT proname::text, true, xmax FROM pg_proc WHERE oid >= ${FIRST_USER_OID}
    ) AS definitions WHERE ${REPLACED}`);
  for (const { name, called } of rows) {
    if (!called || (await mayCall(client, statements, name))) return name;
  }
  return undefined;
}

/** `xmax` is the low 32 bits of the transaction that replaced a row. Any before the snapshot's oldest rolled back. */
const OLDEST = '(SELECT txid_snapshot_xmin(txid_current_snapshot()))';
const SINCE_OLDEST = `((xmax::text::int8 - ${OLDEST}) & ${2 ** 32 - 1})`;
const REPLACED = `CASE WHEN xmax = 0 THEN false
  WHEN ${SINCE_OLDEST} < ${2 ** 31} THEN txid_status(${OLDEST} + ${SINCE_OLDEST}) = 'committed' END`;

/** Nothing records which functions a query has run, so any counts that the statements, a view or a function names. */
async function mayCall(client: pg.Client, statements: string, name: string): Promise<boolean> {
  const words = (text: string): string => `regexp_split_to_array(lower(${text}), '\\W+')`;
  const { rowCount } = await client.query(
    `SELECT FROM (SELECT $1::text UNION ALL SELECT prosrc FROM pg_proc WHERE oid >= ${FIRST_USER_OID}) AS code (text)
     WHERE ${words('text')} @> array_remove(${words('$2::text')}, '')
     UNION ALL SELECT FROM pg_depend JOIN pg_proc ON oid = refobjid AND refclassid = 'pg_proc'::regclass
     WHERE proname::text = $2 AND classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass) LIMIT 1`,
    [statements, name],
  );
  return rowCount === 1;
}
