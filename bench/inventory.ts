import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { formatCount } from '../src/cli/common/terminal.js';
import { isEmulated, PROGRAMS } from '../src/local/index.js';
import { createS3Client } from '../src/storage/s3-client.js';
import { type ShardedStore, sql } from '../test/support/sharded-layout.js';
import { ensureTool } from '../test/support/tools.js';
import {
  BUCKET,
  buildStore,
  DEFAULT_COLUMNS,
  describeRun,
  startStoreServer,
  type TimedRun,
  timeCopy,
  timeInventory,
} from './inventory-store.js';
import { type Bench, printResults } from './support/index.js';

const LIST_PAGE = { keys: 1000, seconds: 0.05 };

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(10_000_000 * bench.scale);
  const [server, temporal, pigz] = await Promise.all([
    startStoreServer(bench),
    bench.temporal(),
    ensureTool('pigz'),
  ]);
  const store = await buildStore(server, objects);
  const tenth = await buildStore(server, Math.round(objects / 10));
  const tiny = await buildStore(server, 1000);

  const inventory = (source: ShardedStore, args: string[] = [], env = {}): Promise<TimedRun> =>
    timeInventory(bench, ['--source', source.url, '--bucket', BUCKET, ...args], {
      TEMPORAL_ADDRESS: temporal.address,
      ...env,
    });
  const counted = async (args: string[]): Promise<TimedRun & { pages: number }> => {
    const before = await heapReads(store);
    const result = await inventory(store, args);
    if (result.objects !== objects)
      throw new Error(`The report has ${result.objects} objects, not ${objects}.`);
    return { ...result, pages: (await heapReads(store)) - before };
  };

  // These first runs also warm the caches of PostgreSQL and Temporal.
  const bare = await timeCopy(bench, store.shardUrls, DEFAULT_COLUMNS);
  const smaller = await inventory(tenth);
  const small = await inventory(tiny);
  const auto = await counted([]);
  const gzip = await timeCopy(bench, store.shardUrls, DEFAULT_COLUMNS, 'gzip');
  const parallel = await timeCopy(bench, store.shardUrls, DEFAULT_COLUMNS, `"${pigz}" -1`);
  // Each run of 128 chunks lies on four shards, which makes 32 groups.
  const groups = await counted(['--strategy', 'group', '--chunks-per-group', '128']);

  const minio = await bench.minio();
  Object.assign(process.env, minio.env);
  await (await createS3Client()).send(new CreateBucketCommand({ Bucket: 'reports' }));
  const toS3 = await inventory(store, ['--to', 's3://reports']);

  const ratio = (measure: string, value: number, least: number) => ({
    measure,
    result: `${value.toFixed(2)}x`,
    target: `at least ${least}x`,
    met: value >= least,
  });
  const share = (measure: string, value: number, most: number) => ({
    measure,
    result: `${value.toFixed(2)}x`,
    target: `at most ${most}x`,
    met: value <= most,
  });
  const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
  printResults([
    {
      measure: `inventory run, ${formatCount(objects)} objects`,
      result: `${describeRun(auto)}, ${megabytes(auto.reportBytes)}`,
    },
    { measure: 'COPY | gzip', result: `${gzip.seconds.toFixed(1)} s, ${megabytes(gzip.bytes)}` },
    ratio('Speed against COPY | gzip', gzip.seconds / auto.seconds, 2),
    share('Size against COPY | gzip', auto.reportBytes / gzip.bytes, 1.15),
    ratio(
      'Speed against ListObjects (computed)',
      ((objects / LIST_PAGE.keys) * LIST_PAGE.seconds) / auto.seconds,
      25,
    ),
    share('Heap pages read, against the table', auto.pages, 1.2),
    {
      measure: 'Peak memory: a tenth of the objects, then all',
      result: `${megabytes(smaller.peakBytes)}, ${megabytes(auto.peakBytes)}`,
      target: 'under 600 MB, level',
      met: auto.peakBytes < 600e6 && auto.peakBytes < smaller.peakBytes * 1.25,
    },
    {
      measure: 'A bucket of 1,000 objects',
      result: describeRun(small),
      target: 'under 3 s with native Temporal',
      met: small.seconds < 3 || (isEmulated(PROGRAMS.temporal) ? undefined : false),
    },
    { measure: 'group, 32 groups', result: `${describeRun(groups)}, ${groups.pages.toFixed(1)}x the pages` },
    { measure: 'COPY | pigz -1', result: `${parallel.seconds.toFixed(1)} s, ${megabytes(parallel.bytes)}` },
    { measure: 'Bare COPY', result: `${bare.seconds.toFixed(1)} s` },
    { measure: 'Delivery to MinIO', result: `${describeRun(toS3)}, peak ${megabytes(toS3.peakBytes)}` },
  ]);
}

/** The heap pages read so far, in multiples of the table. */
async function heapReads(store: ShardedStore): Promise<number> {
  // A server process reports its statistics as it exits, just after its client has gone.
  await sleep(500);
  const query = `SELECT (heap_blks_read + heap_blks_hit)::float8 / (pg_relation_size(relid) / 8192) AS reads
    FROM pg_statio_user_tables WHERE relname = 'objects'`;
  const shards = await Promise.all(store.shardUrls.map((url) => sql(url, query)));
  return shards.reduce((sum, [row]) => sum + row?.reads, 0) / shards.length;
}
