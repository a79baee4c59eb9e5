import type { Job } from '../../job/job.js';
import { HASH_SPACE, type Region, widthOf } from '../../job/regions.js';
import type { Group, Remainder, Source } from '../../job/source.js';
import { adviseOn } from './advise.js';
import { readChunkMap } from './chunks.js';
import { estimateRows, OVERRUN_PIECES, parallelPieces, rowsPerGroup } from './group-size.js';
import { askShards, inspectBucket } from './inspect.js';
import { findLayout, subquery } from './layouts.js';
import { describeObjects } from './objects.js';
import { DEFAULT_TRANSACTION_SECONDS, findPlacement, type Placement, shardOf } from './placement.js';
import { planChunks } from './plan-chunks.js';
import { planKeys } from './plan-keys.js';
import { readGroup } from './read.js';
import { mainServer } from './server.js';
import type { PostgresSourceSettings } from './settings.js';
import { inSnapshot } from './transaction.js';

export function postgresSource(
  settings: PostgresSourceSettings,
  place = (bucket: string): Promise<Placement> => findPlacement(settings, bucket),
): Source {
  // Each connection costs a server more than reading thousands of rows. An activity has a job object of its own,
  // so its calls share what they have learnt through these, and a retry starts afresh.
  const placements = new WeakMap<Job, Promise<Placement>>();
  const inspectedRows = new WeakMap<Job, Map<number, number>>();
  return {
    kind: 'table',
    listBuckets: () => listBuckets(settings),
    planAgain: async (job, regions, objects) =>
      planAgain(await place(job.bucket), job, regions, objects, inspectedRows.get(job)),
    async inspect(job, options) {
      const { facts, shardRows } = await inspectBucket(await place(job.bucket), job, options?.quick);
      inspectedRows.set(job, shardRows);
      return facts;
    },
    async plan(job, remainders) {
      const shardRows = inspectedRows.get(job);
      inspectedRows.delete(job);
      placements.delete(job);
      return plan(await place(job.bucket), job, remainders, shardRows);
    },
    advise: async (job) => adviseOn(await place(job.bucket), job),
    async read(request) {
      const { job } = request;
      const placement = placements.get(job) ?? place(job.bucket);
      placements.set(job, placement);
      try {
        return await readGroup(await placement, request);
      } catch (error) {
        // The shard may have a new address.
        placements.delete(job);
        throw error;
      }
    },
  };
}

/** Whether all rows are one bucket, which takes whatever name a job gives it. It reads no row. */
export function isOneBucket(settings: PostgresSourceSettings): Promise<boolean> {
  return inSnapshot(mainServer(settings), async (client) => {
    const layout = await findLayout(client, settings);
    return !layout.buckets && !(await describeObjects(client, layout)).fields.has('Bucket');
  });
}

function listBuckets(settings: PostgresSourceSettings): Promise<string[]> {
  return inSnapshot(
    mainServer(settings),
    async (client) => {
      const layout = await findLayout(client, settings);
      const column = layout.buckets ? 't.name' : (await describeObjects(client, layout)).fields.get('Bucket');
      if (!column) return [];
      const { rows } = await client.query<{ name: string }>(`
      SELECT DISTINCT ${column}::text AS name FROM ${subquery(layout.buckets ?? layout.objects)}
      WHERE ${column} IS NOT NULL ORDER BY 1`);
      return rows.map(({ name }) => name);
    },
    { seconds: settings.transactionSeconds ?? DEFAULT_TRANSACTION_SECONDS },
  );
}

async function plan(
  placement: Placement,
  job: Job,
  remainders: Remainder[],
  shardRows?: Map<number, number>,
): Promise<Group[]> {
  if (!placement.layout.chunkMap) return planKeys(placement, job, remainders);
  const chunks = await readChunkMap(placement, placement.layout.chunkMap);
  const widths = new Map<number, number>();
  for (const { shard, from, to } of chunks) widths.set(shard, (widths.get(shard) ?? 0) + to - from);
  const density = await askShards(
    [...widths.keys()].map((id) => shardOf(placement, id)),
    async (shard) =>
      (shardRows?.get(shard.id) ?? (await estimateRows(placement, shard, job))) / (widths.get(shard.id) || 1),
  );
  return planChunks({ job, chunks, density, groupRows: rowsPerGroup(placement, job) }, remainders);
}

async function planAgain(
  placement: Placement,
  job: Job,
  regions: Region[],
  objects: number,
  shardRows?: Map<number, number>,
): Promise<Group[] | undefined> {
  const suitsLayout = ({ keys, hashes }: Region): boolean =>
    placement.layout.chunkMap ? keys.from === null : widthOf(hashes) === HASH_SPACE;
  if (!regions.every(suitsLayout)) return undefined;
  const groups = await plan(placement, job, [{ regions, reason: 'unread', apart: true }], shardRows);
  // Chunks that move and groups that overrun leave ever more pieces. Once they are too many, all is cut afresh.
  const needed = Math.max(
    new Set(groups.map(({ shard }) => shard)).size,
    Math.ceil(objects / rowsPerGroup(placement, job)),
    parallelPieces(placement, job, objects),
  );
  return groups.length <= OVERRUN_PIECES * needed ? groups : undefined;
}
