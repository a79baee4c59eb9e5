// Temporal, the workflow, planning from a real chunk map, transfers, the manifest and the folder index are real.
// Reading is a stand-in: it stages files of one row, and claims for them the rows that a bucket of this size would have.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { Client } from '@temporalio/client';
import { inventoryActivities } from '../src/activities/inventory.js';
import { upkeepActivities } from '../src/activities/upkeep.js';
import { collectGarbageLessOften } from '../src/base/heap.js';
import { createLogger } from '../src/base/log.js';
import { formatCount } from '../src/cli/common/terminal.js';
import { buildJob, jobId } from '../src/inventory/job/build.js';
import type { JobResult } from '../src/inventory/job/job.js';
import { dataKey } from '../src/inventory/job/run.js';
import type { Group } from '../src/inventory/job/source.js';
import { attemptKey, putJson, type Receipt } from '../src/inventory/job/staging.js';
import { postgresSource } from '../src/inventory/sources/postgres/index.js';
import type { CopyRequest, CopyResult } from '../src/inventory/steps/copy.js';
import { getGroups } from '../src/inventory/steps/plan.js';
import type { Manifest } from '../src/report-format/manifest.js';
import { hasIndex } from '../src/reports/folder-index/folder-index.js';
import { summarize } from '../src/reports/folders/summary.js';
import { openReport } from '../src/reports/report.js';
import { openStorage } from '../src/storage/open.js';
import type { Storage } from '../src/storage/storage.js';
import { connectTemporal } from '../src/temporal/connect.js';
import { runWorkers } from '../src/workers/worker.js';
import {
  INVENTORY_WORKFLOW,
  jobStartOptions,
  OBJECTS_PER_INDEX_PART,
} from '../src/workflows/job/protocol.js';
import { addBucket, createStore } from '../test/support/sharded-layout.js';
import { type Bench, printResults, time } from './support/index.js';

const SHARDS = 4;
const CHUNKS_PER_GROUP = 1000;
const FILES_PER_GROUP = 100;
const ROWS_PER_FILE = 2_000_000;
const QUEUE = 'scale';

const md5 = (bytes: Buffer | string): string => createHash('md5').update(bytes).digest('hex');

export async function run(bench: Bench): Promise<void> {
  const runs = Math.ceil(100 * bench.scale);
  const [chunks, files] = [runs * CHUNKS_PER_GROUP, runs * SHARDS * FILES_PER_GROUP];
  const [server, postgres] = await Promise.all([bench.temporal(), bench.postgres()]);
  const store = await createStore([postgres.url], 'huge', SHARDS);
  await addBucket(store, 'huge', chunks);
  const staging = await openStorage({ url: bench.tempDir() });
  const destination = { url: bench.tempDir() };
  const cutting = { strategy: 'group', chunksPerGroup: CHUNKS_PER_GROUP, concurrency: 16 } as const;
  const job = buildJob({ source: 'huge', bucket: 'huge', destination, fields: ['Size'], ...cutting });
  const activities = {
    ...inventoryActivities({ staging, sourceOf: async () => postgresSource({ url: store.url }) }),
    ...upkeepActivities(staging),
    copyGroup: (request: CopyRequest) => pretendToCopy(staging, request),
  };

  const temporal = { connectionOptions: { address: server.address } };
  const client = await connectTemporal(temporal);
  const queues = { steps: QUEUE, copy: QUEUE, transfer: QUEUE };
  const upkeep = { maxLossPercent: 50, objectsPerIndexPart: OBJECTS_PER_INDEX_PART, keep: 1 };
  const input = { job, queues, heartbeatSeconds: 120, waitSeconds: 60, deadlineHours: 1, upkeep };
  const options = { ...jobStartOptions({ ...input, listing: 'searchable' }), workflowId: jobId(job) };
  collectGarbageLessOften();
  const { seconds, value: result } = await runWorkers(
    temporal,
    [{ taskQueue: QUEUE, workflows: true, activities }],
    createLogger('warn'),
    () => time<JobResult>(() => client.workflow.execute(INVENTORY_WORKFLOW, options)),
  );
  const { histories, events, payload, parts } = await measureHistories(client);
  await client.connection.close();

  const manifest: Manifest = JSON.parse(readFileSync(result.manifest, 'utf8'));
  const intact = manifest.files.filter(
    ({ key, MD5checksum }) => md5(readFileSync(join(destination.url, key))) === MD5checksum,
  );
  const distinct = new Set(intact.map(({ MD5checksum }) => MD5checksum)).size;
  const report = await openReport({ url: result.manifest });
  const indexed = (await hasIndex(report)) ? (await summarize(report)).objects : 0;
  printResults([
    {
      measure: `Objects, in ${formatCount(chunks)} chunks and ${runs * SHARDS} groups`,
      result: formatCount(result.objects),
      target: formatCount(files * ROWS_PER_FILE),
      met: result.objects === files * ROWS_PER_FILE,
    },
    {
      measure: 'Distinct, intact files in the manifest',
      result: formatCount(distinct),
      target: formatCount(files),
      met: distinct === files && manifest.files.length === files,
    },
    {
      measure: `Files in the folder index, which was made in ${parts} parts`,
      result: result.warning ?? formatCount(indexed),
      target: formatCount(files),
      met: indexed === files && !result.warning,
    },
    {
      measure: `Longest of ${histories} histories`,
      result: `${formatCount(events)} events`,
      target: 'under 10,000',
      met: events < 10_000,
    },
    {
      measure: 'Largest payload',
      result: `${(payload / 1024).toFixed(1)} KiB`,
      target: 'under 256 KiB',
      met: payload < 256 * 1024,
    },
    {
      measure: 'Time',
      result: `${seconds.toFixed(0)} s (emulated servers: ${bench.emulatedSeconds().toFixed(0)} s)`,
    },
  ]);
}

async function pretendToCopy(staging: Storage, { run, round, index }: CopyRequest): Promise<CopyResult> {
  const { regions } = (await getGroups(staging, round.key))[index] as Group;
  const attempt = attemptKey(run, `group-${round.number}-${index}`);
  const files = Array.from({ length: FILES_PER_GROUP }, (_, part) => {
    const name = `${round.number}/${index}/${part}`;
    const stagedKey = `${attempt}.${part}`;
    const content = gzipSync(`"huge","${name}","1"\n`);
    writeFileSync(staging.locate(stagedKey), content);
    const key = dataKey(run.runId, name, '.csv.gz');
    const origin = { place: 'staging', key: stagedKey } as const;
    return { origin, objectBytes: 0, key, size: content.length, md5: md5(content), rows: ROWS_PER_FILE };
  });
  const receipt: Receipt = {
    index,
    files,
    covered: regions,
    remainder: { regions: [], reason: 'moved' },
  };
  await putJson(staging, `${attempt}.receipt`, receipt);
  return {
    receipt: `${attempt}.receipt`,
    objects: FILES_PER_GROUP * ROWS_PER_FILE,
    files: files.length,
    bytes: files.length * run.job.fileBytes,
    advanced: true,
  };
}

async function measureHistories(
  client: Client,
): Promise<Record<'histories' | 'events' | 'payload' | 'parts', number>> {
  const largestBytes = (value: unknown): number => {
    if (value instanceof Uint8Array) return value.length;
    return value && typeof value === 'object' ? Math.max(0, ...Object.values(value).map(largestBytes)) : 0;
  };
  const most = { histories: 0, events: 0, payload: 0, parts: 0 };
  for await (const { workflowId, runId } of client.workflow.list()) {
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    most.histories++;
    for (const event of events ?? [])
      if (event.activityTaskScheduledEventAttributes?.activityType?.name === 'indexFiles') most.parts++;
    most.events = Math.max(most.events, events?.length ?? 0);
    most.payload = Math.max(most.payload, largestBytes(events));
  }
  return most;
}
