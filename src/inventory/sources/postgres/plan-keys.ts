// Finds keys that cut a range into even pieces. They come from the database, in its own order, and decide only
// how even the pieces are: any that ascend give an exact report.
import pg from 'pg';
import type { Job } from '../../job/job.js';
import { keyRegion, type Region } from '../../job/regions.js';
import type { Group, Remainder } from '../../job/source.js';
import { estimateRows, OVERRUN_PIECES, parallelPieces, rowsPerGroup } from './group-size.js';
import { ascend, findKeyOrder } from './key-order.js';
import { explain, inKeys, type ObjectQuery, objectQuery } from './objects.js';
import { type Placement, type Shard, shardOf } from './placement.js';
import { inSnapshot, tryQuery } from './transaction.js';

/** Sampling takes whole pages, so a fair sample needs many more rows than there are boundaries. */
const SAMPLE_ROWS = { least: 12_000, forEachPiece: 300 };
/** About what the planner charges for fetching a row through an index. */
const INDEXED_ROW_COST = 1;

interface Cut {
  region: Region;
  /** Estimated. */
  rows: number;
  pieces: number;
  /** Whether the cut is worth a pass over the index, should there be no sample. */
  needed: boolean;
}

/** Cuts a table without chunks into key ranges. */
export async function planKeys(placement: Placement, job: Job, remainders: Remainder[]): Promise<Group[]> {
  const groups: Group[][] = [];
  for (const { regions, reason } of remainders) {
    for (const region of regions) groups.push(await planRange(placement, job, region, reason === 'overran'));
  }
  return groups.flat();
}

async function planRange(placement: Placement, job: Job, region: Region, overran: boolean): Promise<Group[]> {
  const { from, to } = region.keys;
  const shard = shardOf(placement, 0);
  const rows = await estimateRows(placement, shard, job, region);
  const least = Math.max(Math.ceil(rows / rowsPerGroup(placement, job)), overran ? OVERRUN_PIECES : 1);
  const pieces = Math.max(least, from === null && to === null ? parallelPieces(placement, job, rows) : 1);
  const cuts = await findBoundaries(placement, shard, job, { region, rows, pieces, needed: least > 1 });
  return [from, ...cuts].map((start, index) => ({
    shard: 0,
    regions: [keyRegion(start, cuts[index] ?? to)],
    rows: rows / (cuts.length + 1),
  }));
}

async function findBoundaries(placement: Placement, shard: Shard, job: Job, cut: Cut): Promise<string[]> {
  if (cut.pieces < 2) return [];
  const sampled = await inSnapshot(shard.reader, async (client) =>
    sampleKeys(client, await objectQuery(client, placement, job), cut),
  );
  return sampled.length === 0 && cut.needed ? walkKeys(placement, shard, job, cut) : sampled;
}

/**
 * Quantiles of the keys on a few scattered pages, the same pages every time. There are none if the layout is
 * more than a filtered table.
 */
async function sampleKeys(
  client: pg.Client,
  query: ObjectQuery,
  { region, rows, pieces }: Cut,
): Promise<string[]> {
  // TABLESAMPLE takes only a table. The planner tells us which tables lie beneath the layout's SELECT,
  // and restates the key and the conditions in their terms.
  await client.query('SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off');
  const plan = await explain(client, `SELECT ${query.key} ${query.from()}`);
  const scans = plan['Node Type'] === 'Append' ? (plan.Plans ?? []) : [plan];
  if (!scans.every((scan) => scan['Node Type'] === 'Seq Scan' && scan.Output?.length === 1)) return [];

  const share = Math.min(1, Math.max(SAMPLE_ROWS.least, pieces * SAMPLE_ROWS.forEachPiece) / rows);
  // For a small bucket in a huge table, the sample would cost more than reading the bucket.
  if (share * plan['Total Cost'] > rows * INDEXED_ROW_COST) return [];
  const samples = scans.map(({ Output, Schema, 'Relation Name': table, Alias, Filter }) => {
    const [schema, name, alias] = [Schema, table, Alias].map((part) => pg.escapeIdentifier(part ?? ''));
    return `SELECT ${Output?.[0]} FROM ONLY ${schema}.${name} ${alias} TABLESAMPLE SYSTEM (${share * 100}) REPEATABLE (0) WHERE ${Filter ?? true}`;
  });
  const fractions = Array.from({ length: pieces - 1 }, (_, index) => (index + 1) / pieces);
  const order = await findKeyOrder(client, query);
  // Through a view, we may have no privilege on the table itself. The first branch lends the sample the key's type.
  const result = await tryQuery<{ keys: string[] | null }>(
    client,
    `
    SELECT (percentile_disc('{${fractions}}'::float8[]) WITHIN GROUP (ORDER BY key USING <))::text[] AS keys
    FROM (
      SELECT ${order.collate('key')} AS key
      FROM (SELECT ${query.key} AS key ${query.from()} AND false UNION ALL ${samples.join(' UNION ALL ')}) AS raw
    ) AS sample WHERE ${inKeys('key', region.keys)}`,
  );
  const keys = [...new Set(result?.[0]?.keys ?? [])].filter((key) => key !== region.keys.from);
  return (await ascend(client, query, [region.keys.from, ...keys, region.keys.to])) ? keys : [];
}

/** Boundaries found by stepping along the key's index, each step in a transaction of its own. */
async function walkKeys(placement: Placement, shard: Shard, job: Job, cut: Cut): Promise<string[]> {
  const { region } = cut;
  let step = Math.max(1, Math.floor(cut.rows / cut.pieces));
  const keys: string[] = [];
  for (;;) {
    const last = keys.at(-1) ?? region.keys.from;
    const { rows } = await inSnapshot(
      shard.reader,
      async (client) => {
        const query = await objectQuery(client, placement, job);
        const order = await findKeyOrder(client, query);
        const after = last === null ? 'IS NOT NULL' : `> ${pg.escapeLiteral(last)}`;
        return client.query<{ boundary: string }>(`
          SELECT ${query.key}::text AS boundary ${query.from(region)} AND ${query.key} ${after}
          ORDER BY ${order.collate(query.key)} USING < OFFSET ${step} LIMIT 1`);
      },
      { seconds: placement.transactionSeconds },
    );
    if (!rows[0]) return keys;
    keys.push(rows[0].boundary);
    // The estimate can be far too low, as it is for conditions on JSON.
    if (keys.length % cut.pieces === 0 && step < rowsPerGroup(placement, job) / 2) step *= 2;
  }
}
