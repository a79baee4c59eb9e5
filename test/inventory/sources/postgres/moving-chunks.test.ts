import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { jobId } from '../../../../src/inventory/job/build.js';
import { STRATEGIES } from '../../../../src/inventory/job/job.js';
import { watchTemporal } from '../../../support/history.js';
import { createNamespace, eventually, tempDir } from '../../../support/index.js';
import { onceBlocking } from '../../../support/locks.js';
import { startMover } from '../../../support/mover.js';
import { reportOf, runInventory } from '../../../support/read-report.js';
import { readSource } from '../../../support/read-source.js';
import { addFilledBucket, createShardedStore, sql, storedKeys } from '../../../support/sharded-store.js';

let env, temporal;
beforeAll(async () => {
  env = await createNamespace();
  temporal = await watchTemporal(env);
});
afterAll(() => temporal.close());

test.concurrent.each(STRATEGIES)(
  '%s gives each object once while chunks split and move',
  async (strategy) => {
    const store = await createShardedStore(2);
    // Enough chunks for the large groups to take the binary search; few where each costs an activity.
    const bucket = await addFilledBucket(store, 'media', 12_000, strategy === 'chunk' ? 8 : 64);
    const before = await storedKeys(store, bucket);
    // The mover leaves the first chunk alone. It stays unreadable until the job has had to plan again.
    const markFirst = (moving) =>
      sql(store.shardUrls[0], 'UPDATE s3db.chunks SET moving = $1 WHERE hash_from = 0', [moving]);
    await markFirst(true);
    const mover = await startMover(store, bucket, strategy.length);
    const to = tempDir();
    const command = runInventory({ source: store.url, bucket: 'media', strategy, to }, { env });
    const id = jobId({ bucket: 'media', id: 'default', destination: { url: to } });
    await eventually(async () => {
      expect(mover.counts.moves).toBeGreaterThan(2);
      expect(await temporal.activities(id)).toContainEqual(expect.objectContaining({ name: 'planRound' }));
    }, 1500);
    await markFirst(false);
    // On a slow machine the chunks outrun the job, and it would end only by luck.
    await Promise.race([command, sleep(15_000)]);
    await mover.stop();
    const { keys } = await reportOf(command);

    const untouched = (key) => !mover.touched.has(key);
    expect(keys.filter(untouched)).toEqual(before.filter(untouched));
    expect(new Set(keys).size).toBe(keys.length);
  },
);

test.concurrent.each([
  ['s3db.objects', (store) => store.shardUrls[0]],
  ['s3db.chunks', (store) => store.shardUrls[0]],
  ['s3meta.chunks', (store) => store.url],
  ['s3meta.shards', (store) => store.url],
])('%s is not taken for empty when it is refilled just after the snapshot', async (table, databaseOf) => {
  const store = await createShardedStore(1);
  await addFilledBucket(store, 'media', 100, 1);
  const admin = new pg.Client(databaseOf(store));
  await admin.connect();
  await admin.query(
    `BEGIN; CREATE TEMP TABLE kept AS TABLE ${table}; TRUNCATE ${table}; INSERT INTO ${table} TABLE kept`,
  );
  const reading = readSource({ url: store.url });
  await onceBlocking(admin, 'COMMIT');
  await admin.end();
  expect((await reading).keys).toHaveLength(100);
});

test.concurrent('one stray row is left out, from whichever gap between the chunks of a shard', async () => {
  const store = await createShardedStore(2);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 6000, 8));
  expect((await readSource({ url: store.url })).keys).toEqual(keys);
  const chunk = 2 ** 29;
  for (const [shard, hash] of [
    [1, 0],
    [0, chunk],
    [0, 4 * chunk - 1],
    [0, 8 * chunk - 1],
  ]) {
    const url = store.shardUrls[shard];
    await sql(url, "INSERT INTO s3db.objects (bucket_id, key, key_hash) VALUES (1, 'stray', $1)", [hash]);
    expect((await readSource({ url: store.url })).keys).toEqual(keys);
    await sql(url, "DELETE FROM s3db.objects WHERE key = 'stray'");
  }
});

test.concurrent('a chunk that never settles fails the job, which names it', async () => {
  const store = await createShardedStore(1);
  await addFilledBucket(store, 'media', 100, 2);
  await sql(store.shardUrls[0], 'UPDATE s3db.chunks SET moving = true WHERE hash_from = 0');
  const { exitCode, stderr } = await runInventory(
    { source: store.url, bucket: 'media' },
    { env: { ...env, STOCKTAKE_WAIT_SECONDS: '1' } },
  );
  expect(exitCode).toBe(1);
  expect(stderr).toContain('Gave up on hashes 0 to 2147483648 on shard 0');
});
