import type { Job } from '../../job/job.js';
import type { Group, Remainder, Source } from '../../job/source.js';
import { adviseOn } from './advise.js';
import { readChunkMap } from './chunks.js';
import { estimateRows, rowsPerGroup } from './group-size.js';
import { askShards, inspectBucket } from './inspect.js';
import { findLayout, subquery } from './layouts.js';
import { describeObjects } from './objects.js';
import { DEFAULT_TRANSACTION_SECONDS, findPlacement, type Placement, shardOf } from './placement.js';
import { cutIntoCells } from './plan-cells.js';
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
  return {
    kind: 'table',
    listBuckets: () => listBuckets(settings),
    inspect: async (job) => inspectBucket(await place(job.bucket), job),
    plan: async (job, remainders) => plan(await place(job.bucket), job, remainders),
    cutIntoCells: async (job, earlier) => cutIntoCells(await place(job.bucket), job, earlier),
    advise: async (job) => adviseOn(await place(job.bucket), job),
    read: async (request) => readGroup(await place(request.job.bucket), request),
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

async function plan(placement: Placement, job: Job, remainders: Remainder[]): Promise<Group[]> {
  if (!placement.layout.chunkMap) return planKeys(placement, job, remainders);
  const chunks = await readChunkMap(placement, placement.layout.chunkMap);
  const widths = new Map<number, number>();
  for (const { shard, from, to } of chunks) widths.set(shard, (widths.get(shard) ?? 0) + to - from);
  const density = await askShards(
    [...widths.keys()].map((id) => shardOf(placement, id)),
    async (shard) => (await estimateRows(placement, shard, job)) / (widths.get(shard.id) || 1),
  );
  return planChunks({ job, chunks, density, groupRows: rowsPerGroup(placement, job) }, remainders);
}
