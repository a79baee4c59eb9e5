import type { Job } from '../../job/job.js';
import { keyRegion, type Region } from '../../job/regions.js';
import type { Group, Remainder } from '../../job/source.js';
import { estimateRows, OVERRUN_PIECES, parallelPieces, rowsPerGroup } from './group-size.js';
import { findBoundaries } from './key-boundaries.js';
import { type Store, shardOf } from './store.js';

/** Cuts a table without chunks into key ranges. */
export async function planKeys(store: Store, job: Job, remainders: Remainder[]): Promise<Group[]> {
  const groups: Group[][] = [];
  for (const { regions, reason } of remainders) {
    for (const region of regions) groups.push(await planRange(store, job, region, reason === 'overran'));
  }
  return groups.flat();
}

async function planRange(store: Store, job: Job, region: Region, overran: boolean): Promise<Group[]> {
  const { from, to } = region.keys;
  const shard = shardOf(store, 0);
  const rows = await estimateRows(store, shard, job, region);
  const least = Math.max(Math.ceil(rows / rowsPerGroup(store, job)), overran ? OVERRUN_PIECES : 1);
  const pieces = Math.max(least, from === null && to === null ? parallelPieces(store, job, rows) : 1);
  const cuts = await findBoundaries(store, shard, job, { region, rows, pieces, needed: least > 1 });
  return [from, ...cuts].map((start, index) => ({
    shard: 0,
    regions: [keyRegion(start, cuts[index] ?? to)],
    rows: rows / (cuts.length + 1),
  }));
}
