import { formatCount } from '../src/cli/common/terminal.js';
import { type ShardedStore, sql } from '../test/support/sharded-layout.js';
import {
  buildStore,
  describeRun,
  flushToDisk,
  startStoreServer,
  type TimedRun,
  timeInventory,
} from './inventory-store.js';
import { type Bench, printResults } from './support/index.js';

/** The newest logs and backups, which are one in a hundred of the objects. */
const RECENT = "(key >= 'logs/2026/09/27' AND key < 'm') OR (key >= 'backups/2026-10' AND key < 'c')";
const RANDOM = 'key_hash % 100 = 7';

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(10_000_000 * bench.scale);
  const [server, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  const store = await buildStore(server, objects);
  const inventory = (...args: string[]): Promise<TimedRun> =>
    timeInventory(bench, ['--source', store.url, ...args], { TEMPORAL_ADDRESS: temporal.address });
  const incrementally = ['--incremental', '--to', bench.tempDir()];

  const first = await inventory(...incrementally);
  const full = await inventory();
  const recentCount = await change(store, RECENT);
  const recent = await inventory(...incrementally);
  const randomCount = await change(store, RANDOM);
  const random = await inventory(...incrementally);

  const withReuse = (run: TimedRun): string =>
    `${describeRun(run)}, ${Math.round((100 * (run.reusedObjects ?? 0)) / objects)}% reused, peak ${Math.round(run.peakBytes / 1e6)} MB`;
  const [faster, slower] = [full.seconds / recent.seconds, random.seconds / full.seconds];
  printResults([
    { measure: `A full run, ${formatCount(objects)} objects`, result: describeRun(full) },
    { measure: 'The first incremental run', result: withReuse(first) },
    { measure: `${formatCount(recentCount)} changed under recent prefixes`, result: withReuse(recent) },
    {
      measure: '  speed against the full run',
      result: `${faster.toFixed(2)}x`,
      target: 'at least 3x',
      met: faster >= 3,
    },
    { measure: `${formatCount(randomCount)} changed at random`, result: withReuse(random) },
    {
      measure: '  time against the full run',
      result: `${slower.toFixed(2)}x`,
      target: 'at most 1.5x',
      met: slower <= 1.5,
    },
  ]);
}

/** Rewrites the matching objects, and says how many there were. */
async function change(store: ShardedStore, condition: string): Promise<number> {
  const update = `WITH changed AS (UPDATE s3db.objects SET e_tag = md5(e_tag) WHERE bucket_id = 1 AND (${condition}) RETURNING 1)
    SELECT count(*)::int FROM changed`;
  const shards = await Promise.all(store.shardUrls.map((url) => sql(url, update)));
  await Promise.all(store.shardUrls.map((url) => sql(url, 'VACUUM s3db.objects')));
  await flushToDisk(store.url);
  return shards.reduce((sum, [row]) => sum + row?.count, 0);
}
