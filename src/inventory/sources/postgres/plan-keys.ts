import pg from 'pg';
import type { Job } from '../../job.js';
import { keyRegion, type Region } from '../../regions.js';
import type { Group, Remainder } from '../source.js';
import { OVERRUN_PIECES, rowsPerGroup } from './group-size.js';
import { estimateRows, explain, inKeys, type ObjectQuery, objectQuery } from './objects.js';
import { type Store, shardOf } from './store.js';
import { inSnapshot } from './transaction.js';

/** A range of fewer rows is not worth a reader of its own. */
const LEAST_PARALLEL_ROWS = 100_000;
/** Sampling takes whole pages, so a fair sample needs many more rows than there are boundaries. */
const SAMPLE_ROWS_PER_PIECE = 3000;

/**
 * Cuts a table without chunks into key ranges. The boundaries come from the database, in its own order.
 * They decide only how even the groups are: any boundaries give an exact report.
 */
export async function planKeys(store: Store, job: Job, remainders: Remainder[]): Promise<Group[]> {
  const groups: Group[][] = [];
  for (const { regions, reason } of remainders) {
    for (const region of regions) groups.push(await planRange(store, job, region, reason === 'overran'));
  }
  return groups.flat();
}

async function planRange(store: Store, job: Job, region: Region, overran: boolean): Promise<Group[]> {
  const { from, to } = region.keys;
  const readers = from === null && to === null ? Math.min(job.concurrency, store.readersPerShard) : 1;
  const { rows, needed, sampled } = await inSnapshot(shardOf(store, 0).reader, async (client) => {
    const query = await objectQuery(client, store, job);
    const rows = await estimateRows(client, query.from(region));
    const needed = Math.max(
      Math.ceil(rows / rowsPerGroup(job, store.transactionSeconds)),
      overran ? OVERRUN_PIECES : 1,
    );
    const pieces = Math.max(needed, Math.min(readers, Math.floor(rows / LEAST_PARALLEL_ROWS)));
    return { rows, needed, sampled: pieces > 1 ? await sampleKeys(client, query, region, rows, pieces) : [] };
  });
  const cuts =
    needed > 1 && sampled.length === 0 ? await walkKeys(store, job, region, rows / needed) : sampled;
  return [from, ...cuts].map((start, index) => ({
    shard: 0,
    regions: [keyRegion(start, cuts[index] ?? to)],
    rows: rows / (cuts.length + 1),
  }));
}

/** Quantiles of the keys on a few random pages. There are none if the layout is more than a filtered table. */
async function sampleKeys(
  client: pg.Client,
  query: ObjectQuery,
  region: Region,
  rows: number,
  pieces: number,
): Promise<string[]> {
  // TABLESAMPLE takes only a table. The planner tells us which tables lie beneath the layout's SELECT,
  // and restates the key and the conditions in their terms.
  await client.query('SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off');
  const plan = await explain(client, `SELECT ${query.key} ${query.from()}`);
  const scans = plan['Node Type'] === 'Append' ? (plan.Plans ?? []) : [plan];
  if (!scans.every((scan) => scan['Node Type'] === 'Seq Scan' && scan.Output?.length === 1)) return [];

  const percent = Math.min(100, (100 * pieces * SAMPLE_ROWS_PER_PIECE) / rows);
  const samples = scans.map(({ Output, Schema, 'Relation Name': table, Alias, Filter }) => {
    const [schema, name, alias] = [Schema, table, Alias].map((part) => pg.escapeIdentifier(part ?? ''));
    return `SELECT ${Output?.[0]} FROM ONLY ${schema}.${name} ${alias} TABLESAMPLE SYSTEM (${percent}) WHERE ${Filter ?? true}`;
  });
  const fractions = Array.from({ length: pieces - 1 }, (_, index) => (index + 1) / pieces);
  try {
    // The first branch has no rows, and lends the sample the key's own collation.
    const result = await client.query<{ keys: string[] | null }>(`
      SELECT (percentile_disc('{${fractions}}'::float8[]) WITHIN GROUP (ORDER BY key))::text[] AS keys
      FROM (SELECT ${query.key} AS key ${query.from()} AND false UNION ALL ${samples.join(' UNION ALL ')}) AS sample
      WHERE ${inKeys('key', region.keys)}`);
    return [...new Set(result.rows[0]?.keys ?? [])].filter((key) => key !== region.keys.from);
  } catch (error) {
    // Through a view, we may have no privilege on the table itself.
    if (error instanceof pg.DatabaseError) return [];
    throw error;
  }
}

/** Every `step`th key, found by stepping along the key's index, each step in a transaction of its own. */
async function walkKeys(store: Store, job: Job, region: Region, step: number): Promise<string[]> {
  const keys: string[] = [];
  for (;;) {
    const last = keys.at(-1) ?? region.keys.from;
    const { rows } = await inSnapshot(
      shardOf(store, 0).reader,
      async (client) => {
        const query = await objectQuery(client, store, job);
        const after = last === null ? 'IS NOT NULL' : `> ${pg.escapeLiteral(last)}`;
        return client.query<{ boundary: string }>(`
          SELECT ${query.key}::text AS boundary ${query.from(region)} AND ${query.key} ${after}
          ORDER BY ${query.key} OFFSET ${Math.floor(step)} LIMIT 1`);
      },
      { seconds: store.transactionSeconds },
    );
    if (!rows[0]) return keys;
    keys.push(rows[0].boundary);
  }
}
