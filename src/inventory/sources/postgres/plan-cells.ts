import type { Job } from '../../job/job.js';
import { HASH_SPACE, keyRegion, type Region, WHOLE_BUCKET } from '../../job/regions.js';
import type { EarlierCells } from '../../job/source.js';
import { estimateRows, parallelPieces, rowsPerGroup } from './group-size.js';
import { askShards } from './inspect.js';
import { ascend, findKeyOrder } from './key-order.js';
import { objectQuery } from './objects.js';
import { type Placement, type Shard, shardOf } from './placement.js';
import { findBoundaries } from './plan-keys.js';
import { inSnapshot } from './transaction.js';

/** More cells reuse more, but each costs a file on each shard, and a buffer while its group is read. */
const CELLS_PER_GROUP = 64;
const LEAST_CELL_ROWS = 1000;

/** Cuts the keys into cells by the fullest shard, and the cells into regions that each fit a transaction. */
export async function cutIntoCells(
  placement: Placement,
  job: Job,
  earlier?: EarlierCells,
): Promise<{ boundaries: string[]; regions: Region[] }> {
  // A chunk may move while it is read, and between shards that order keys differently, no key range stays the same.
  if (placement.shards.size > 1 && (await keyOrders(placement, job)).size > 1)
    return { boundaries: [], regions: [WHOLE_BUCKET] };
  const estimates = await askShards([...placement.shards.values()], (shard) =>
    estimateRows(placement, shard, job),
  );
  const [id, estimate] = [...estimates].sort((a, b) => b[1] - a[1])[0] as [number, number];
  const shard = shardOf(placement, id);
  // The planner can guess far too low, and the last run has counted.
  const rows = Math.max(estimate, earlier?.rows.reduce((sum, count) => sum + count, 0) ?? 0);
  // A group is read twice, and planned with room to spare so that it need not be cut within a cell.
  const groupCount = Math.max(
    Math.ceil((2 * rows) / rowsPerGroup(placement, job)),
    parallelPieces(placement, job, rows),
  );
  const cellRows = Math.max(LEAST_CELL_ROWS, rows / groupCount / CELLS_PER_GROUP);
  // The key's type or collation may have changed since the earlier boundaries were chosen.
  const cells =
    earlier && (await ascendOn(placement, shard, job, earlier.boundaries))
      ? earlier
      : { boundaries: [], rows: [rows] };

  // A boundary that stays keeps its neighbours reusable, so only cells far from the right size are changed.
  const boundaries: string[] = [];
  let sinceBoundary = 0;
  for (const [cell, count] of cells.rows.entries()) {
    const [from = null, to = null] = [cells.boundaries[cell - 1], cells.boundaries[cell]];
    if (from !== null && sinceBoundary + count > cellRows / 2) {
      boundaries.push(from);
      sinceBoundary = 0;
    }
    sinceBoundary += count;
    if (count <= 3 * cellRows) continue;
    const cut = {
      region: keyRegion(from, to),
      rows: count,
      pieces: Math.round(count / cellRows),
      needed: true,
    };
    for (const key of await findBoundaries(placement, shard, job, cut)) boundaries.push(key);
  }

  const cellsEach = Math.ceil((boundaries.length + 1) / groupCount);
  const regions = Array.from(
    { length: Math.ceil((boundaries.length + 1) / cellsEach) },
    (_, index): Region => {
      const [from = null, to = null] = [
        boundaries[index * cellsEach - 1],
        boundaries[(index + 1) * cellsEach - 1],
      ];
      return { keys: { from, to, share: 1 / groupCount }, hashes: [[0, HASH_SPACE]] };
    },
  );
  return { boundaries, regions };
}

/** The names of the orders in which the shards compare keys. */
async function keyOrders(placement: Placement, job: Job): Promise<Set<string>> {
  const names = await askShards([...placement.shards.values()], ({ reader }) =>
    inSnapshot(
      reader,
      async (client) => (await findKeyOrder(client, await objectQuery(client, placement, job))).name,
    ),
  );
  return new Set(names.values());
}

function ascendOn(placement: Placement, { reader }: Shard, job: Job, boundaries: string[]): Promise<boolean> {
  return inSnapshot(reader, async (client) =>
    ascend(client, await objectQuery(client, placement, job), boundaries),
  );
}
