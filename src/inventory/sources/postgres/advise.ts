import type pg from 'pg';
import type { Job } from '../../job/job.js';
import { bucketShards } from './inspect.js';
import { explain, objectQuery, type PlanNode } from './objects.js';
import type { Placement } from './placement.js';
import { inSnapshot } from './transaction.js';

/** Columns that mean something to a layout without being fields. The last two are for `reconcile`. */
const OTHER_COLUMNS = ['bucket_id', 'key_hash', 'id', 'storage_key'];

/** What would slow a job down, or suggests a slip in the layout. Fails if a shard of the bucket is down. */
export async function adviseOn(placement: Placement, job: Job): Promise<string[]> {
  const advice: string[] = [];
  for (const { reader } of await bucketShards(placement)) {
    await inSnapshot(reader, async (client) => {
      const query = await objectQuery(client, placement, job);
      for (const name of query.others.filter((other) => !OTHER_COLUMNS.includes(other))) {
        advice.push(`The column "${name}" is not a field, so it is ignored.`);
      }
      const [column, name] = placement.layout.shards ? ['t.key_hash', 'key_hash'] : [query.key, 'key'];
      if (await hasRangeIndex(client, query.from(), column)) return;
      advice.push(
        `${reader.label} has no index for ranges of ${name}, so each group scans the whole table. ` +
          `Index the bucket and ${name} together, in the collation that the layout selects.`,
      );
    });
  }
  return [...new Set(advice)];
}

async function hasRangeIndex(client: pg.Client, from: string, column: string): Promise<boolean> {
  // Of a small table, the planner would otherwise choose a scan whatever indexes it has.
  await client.query('SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off');
  const bound = `(SELECT ${column} ${from} LIMIT 1)`;
  const usesRange = (node: PlanNode): boolean =>
    node['Index Cond']?.includes('>=') || (node.Plans ?? []).some(usesRange);
  return usesRange(await explain(client, `SELECT ${from} AND ${column} >= ${bound} ORDER BY ${column}`));
}
