import type pg from 'pg';
import type { Job } from '../../job/job.js';
import type { Region } from '../../job/regions.js';
import { explain, type ObjectQuery, objectQuery } from './objects.js';
import type { Placement, Shard } from './placement.js';
import { inSnapshot } from './transaction.js';

/** What one reader is assumed to manage on a busy server with a cold cache. */
const CAUTIOUS_ROWS_PER_SECOND = 50_000;

/** Fewer rows are not worth a reader of their own. */
const LEAST_PARALLEL_ROWS = 100_000;

/** Into how many groups one is cut after it overran its transaction. */
export const OVERRUN_PIECES = 4;

/** The estimated rows that one transaction should hold. A throttled one is planned to take half its time. */
export function rowsPerGroup({ transactionSeconds }: Placement, job: Job): number {
  const throttled = (job.rowsPerSecond ?? Infinity) / job.concurrency / 2;
  return Math.max(1, Math.min(CAUTIOUS_ROWS_PER_SECOND, throttled) * transactionSeconds);
}

/**
 * Into how many key ranges to cut a table that one transaction could read. Unless its rows lie in key order, each
 * range costs a scan of the whole table, so only half of the readers are put to that. Shards need no such cut.
 */
export function parallelPieces(placement: Placement, job: Job, rows: number): number {
  const readers = placement.layout.shards ? 1 : Math.min(job.concurrency, placement.readersPerShard);
  const worthwhile = Math.min(Math.max(2, Math.ceil(readers / 2)), Math.floor(rows / LEAST_PARALLEL_ROWS));
  return Math.max(1, Math.min(readers, worthwhile));
}

/** The planner's guess, which costs no scan. */
export async function plannedRows(client: pg.Client, query: ObjectQuery, region?: Region): Promise<number> {
  return (await explain(client, `SELECT ${query.from(region)}`))['Plan Rows'];
}

/** The same guess, on a connection of its own. */
export function estimateRows(placement: Placement, shard: Shard, job: Job, region?: Region): Promise<number> {
  return inSnapshot(
    shard.reader,
    async (client) => plannedRows(client, await objectQuery(client, placement, job), region),
    { unproven: true },
  );
}
