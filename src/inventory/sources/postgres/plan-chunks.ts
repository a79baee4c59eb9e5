import type { Job } from '../../job/job.js';
import { type HashRange, type KeyRange, mergeRanges, widthOf } from '../../job/regions.js';
import type { Group, Remainder } from '../../job/source.js';
import type { Chunk } from './chunks.js';
import { OVERRUN_PIECES } from './group-size.js';

export interface ChunkPlanning {
  job: Pick<Job, 'strategy' | 'chunksPerGroup'>;
  chunks: Chunk[];
  /** By shard, the estimated rows for each hash that it holds. */
  density: Map<number, number>;
  /** How many rows should fit one transaction. */
  groupRows: number;
}

/** Cuts what remains into groups by the job's strategy. Whatever the strategy, one that overran is cut up. */
export function planChunks(planning: ChunkPlanning, remainders: Remainder[]): Group[] {
  // Ranges of the same keys are planned together, so that leftovers of many groups make few new ones.
  const pooled = new Map<string, { keys: KeyRange; hashes: HashRange[][] }>();
  const groups: Group[][] = [];
  for (const { regions, reason, apart } of remainders) {
    for (const { keys, hashes } of regions) {
      if (reason === 'overran' || apart) {
        groups.push(planRanges(planning, keys, hashes, apart ? 1 : OVERRUN_PIECES));
        continue;
      }
      const name = JSON.stringify([keys.from, keys.to]);
      const pool = pooled.get(name) ?? { keys, hashes: [] };
      pool.hashes.push(hashes);
      pooled.set(name, pool);
    }
  }
  for (const { keys, hashes } of pooled.values())
    groups.push(planRanges(planning, keys, mergeRanges(hashes.flat()), 1));
  return groups.flat();
}

function planRanges(
  planning: ChunkPlanning,
  keys: KeyRange,
  wanted: HashRange[],
  leastPieces: number,
): Group[] {
  const { job, chunks, density, groupRows } = planning;
  const runLength = { chunk: 1, group: job.chunksPerGroup, shard: Infinity, auto: Infinity }[job.strategy];
  const runs = new Map<string, { shard: number; hashes: HashRange[] }>();
  let position = 0;
  for (let [from, to] of wanted) {
    while (from < to) {
      const chunk = chunks[position] as Chunk;
      if (chunk.to <= from) {
        position++;
        continue;
      }
      const name = `${Math.floor(position / runLength)} ${chunk.shard}`;
      const run = runs.get(name) ?? { shard: chunk.shard, hashes: [] };
      run.hashes.push([from, Math.min(to, chunk.to)]);
      runs.set(name, run);
      from = chunk.to;
    }
  }
  return [...runs.values()].flatMap(({ shard, hashes }) => {
    const rows = widthOf(hashes) * (density.get(shard) ?? 0);
    const count = Math.max(leastPieces, job.strategy === 'auto' ? Math.ceil(rows / groupRows) : 1);
    const pieces = cutEvenly(mergeRanges(hashes), count);
    return pieces.map((piece) => ({ shard, regions: [{ keys, hashes: piece }], rows: rows / pieces.length }));
  });
}

/** Hashes spread objects evenly, so equal widths hold about equal numbers. */
function cutEvenly(ranges: HashRange[], count: number): HashRange[][] {
  const width = Math.ceil(widthOf(ranges) / count);
  const pieces: HashRange[][] = [];
  let room = 0;
  for (let [from, to] of ranges) {
    while (from < to) {
      if (room === 0) {
        pieces.push([]);
        room = width;
      }
      const end = Math.min(to, from + room);
      pieces.at(-1)?.push([from, end]);
      room -= end - from;
      from = end;
    }
  }
  return pieces;
}
