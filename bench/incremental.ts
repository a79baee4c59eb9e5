import { formatCount } from '../src/cli/common/terminal.js';
import { addBucket, type ShardedStore, sql } from '../test/support/sharded-layout.js';
import {
  BUCKET,
  buildStore,
  describeRun,
  flushToDisk,
  startStoreServer,
  type TimedRun,
  timeInventory,
} from './inventory-store.js';
import { type Bench, printResults, type Result } from './support/index.js';

/** Adds one object, dated now, for every hundred. Its key is made of the old one's. */
const addObjects = (key: string, hundredth: number): string => `
  INSERT INTO s3db.objects (bucket_id, key, key_hash, is_latest, is_delete_marker, size, last_modified_date, e_tag, storage_class)
  SELECT 1, ${key}, key_hash, true, false, size, now(), md5(e_tag), storage_class
  FROM s3db.objects WHERE key_hash % 100 = ${hundredth}`;

const RANDOM_KEYS = addObjects(`regexp_replace(key, '[^/]*$', left(md5(key), 16) || '.jpg')`, 1);
const TWO_PREFIXES = addObjects(
  `CASE WHEN size % 2 = 0 THEN 'logs/2026/11/02/' ELSE 'backups/2026-11/' END || left(md5(key), 16)`,
  2,
);
const WITH_TIME_INDEX = `CREATE INDEX ON s3db.objects (bucket_id, last_modified_date);
  ${addObjects(`md5(key) || '.jpg'`, 3)}; ANALYZE s3db.objects`;
const FEW_DELETED = `DELETE FROM s3db.objects WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM s3db.objects WHERE bucket_id = 1 ORDER BY key_hash LIMIT 5))`;
const EVERYWHERE =
  'UPDATE s3db.objects SET e_tag = md5(e_tag), last_modified_date = now() WHERE key_hash % 100 = 7';

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(10_000_000 * bench.scale);
  const [server, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  const store = await buildStore(server, objects);
  await addBucket(store, 'empty', 1024);
  const inventory = (bucket: string, ...args: string[]): Promise<TimedRun> =>
    timeInventory(bench, ['--source', store.url, '--bucket', bucket, ...args], {
      TEMPORAL_ADDRESS: temporal.address,
    });
  const incrementally = ['--incremental', '--to', bench.tempDir()];
  const after = async (statement: string): Promise<TimedRun> => {
    await change(store, statement);
    return inventory(BUCKET, ...incrementally);
  };

  // Temporal is slow over its first job.
  await inventory('empty');
  const empty = await inventory('empty');
  const full = await inventory(BUCKET);
  const first = await inventory(BUCKET, ...incrementally);
  const random = await after(RANDOM_KEYS);
  const prefixes = await after(TWO_PREFIXES);
  const deleted = await after(FEW_DELETED);
  const everywhere = await after(EVERYWHERE);
  const indexed = await after(WITH_TIME_INDEX);

  const describe = (measure: string, run: TimedRun): Result => ({
    measure,
    result: `${describeRun(run)}, ${Math.round((100 * (run.reusedObjects ?? 0)) / run.objects)}% reused, ${run.files} files, peak ${Math.round(run.peakBytes / 1e6)} MB`,
  });
  const speed = (run: TimedRun, least?: number): Result => {
    const ratio = (full.seconds - empty.seconds) / (run.seconds - empty.seconds);
    return {
      measure: "  speed against the full run, both less an empty job's time",
      result: `${ratio.toFixed(2)}x`,
      ...(least && { target: `at least ${least}x`, met: ratio >= least }),
    };
  };
  const time = ({ seconds }: TimedRun): Result => ({
    measure: '  time against the full run',
    result: `${(seconds / full.seconds).toFixed(2)}x`,
    target: 'at most 1.3x',
    met: seconds / full.seconds <= 1.3,
  });
  printResults([
    { measure: 'An empty job', result: describeRun(empty) },
    describe(`A full run, ${formatCount(objects)} objects`, full),
    describe('The first incremental run', first),
    time(first),
    describe('1% new objects under random keys', random),
    speed(random, 3),
    describe('1% new objects under two prefixes', prefixes),
    speed(prefixes, 3),
    describe('20 objects deleted at random', deleted),
    speed(deleted),
    describe('1% of the objects overwritten at random', everywhere),
    time(everywhere),
    describe('1% new objects under random keys, with an index on the time', indexed),
    speed(indexed),
  ]);
}

async function change(store: ShardedStore, statement: string): Promise<void> {
  await Promise.all(store.shardUrls.map((url) => sql(url, statement)));
  await Promise.all(store.shardUrls.map((url) => sql(url, 'VACUUM s3db.objects')));
  await flushToDisk(store.url);
}
