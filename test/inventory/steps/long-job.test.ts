import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { jobId } from '../../../src/inventory/job/build.js';
import { watchTemporal } from '../../support/history.js';
import { createNamespace, eventually, tempDir } from '../../support/index.js';
import { filesUnder, reportOf, runInventory } from '../../support/read-report.js';
import { addBucket, createShardedStore, sql } from '../../support/sharded-store.js';

/** One group each, so the first round of 300 leaves some over. */
const CHUNKS = 310;
const KEYS_A_CHUNK = 16;
const KEYS = Array.from({ length: CHUNKS * KEYS_A_CHUNK }, (_, n) => hash('sha512', String(n)));
const hashOf = (n: number) => Math.floor(((n + 0.5) / KEYS.length) * 2 ** 32);

test('a job of over 300 groups, killed before and after it begins a new history, gives each object once', async () => {
  const [store, namespace] = await Promise.all([createShardedStore(1), createNamespace()]);
  const temporal = await watchTemporal(namespace);
  onTestFinished(() => temporal.close());
  const [shard] = store.shardUrls;
  await sql(
    shard,
    'INSERT INTO s3db.objects (bucket_id, key, key_hash) SELECT $1, * FROM unnest($2::text[], $3::int8[])',
    [await addBucket(store, 'media', CHUNKS), KEYS, KEYS.map((_, n) => hashOf(n))],
  );
  // The job cannot end while its last chunk is moving.
  await sql(shard, 'UPDATE s3db.chunks SET moving = hash_to = 2 ^ 32');

  const [to, dataDir] = [tempDir(), tempDir()];
  const env = { ...namespace, STOCKTAKE_DATA_DIR: dataDir, STOCKTAKE_HEARTBEAT_SECONDS: '5' };
  // Each group fills a file and gets its own transfer, so the first round is sure to fill a history.
  const flags = {
    source: store.url,
    bucket: 'media',
    to,
    strategy: 'chunk',
    concurrency: 4,
    'file-size': 0.001,
  };
  const id = jobId({ bucket: 'media', id: 'default', destination: { url: to } });
  const historyId = async () => (await temporal.client.workflow.getHandle(id).describe()).runId;
  async function runUntil(check: () => Promise<void>) {
    const command = runInventory(flags, { env });
    await eventually(check, 500).finally(() => command.kill('SIGKILL'));
    expect((await command).signal).toBe('SIGKILL');
  }

  const began = Date.now();
  await runUntil(async () => {
    const receipts = (await filesUnder(dataDir)).filter((name) => name.endsWith('.receipt'));
    expect(receipts.length).toBeGreaterThan(150);
  });
  const firstKill = Date.now();
  const first = await historyId();
  expect((await temporal.events(id))[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBe(
    '',
  );

  await runUntil(async () => expect(await historyId()).not.toBe(first));
  expect((await temporal.client.workflow.getHandle(id, first).describe()).status.name).toBe(
    'CONTINUED_AS_NEW',
  );

  // Were the first round read again, the report would lack these.
  await sql(shard, 'DELETE FROM s3db.objects WHERE key_hash < $1', [hashOf(300 * KEYS_A_CHUNK)]);
  const settled = Date.now();
  await sql(shard, 'UPDATE s3db.chunks SET moving = false');
  const report = await reportOf(runInventory(flags, { env }));
  expect(report.keys).toEqual(KEYS.toSorted());
  expect(await filesUnder(to)).toHaveLength(CHUNKS + 4);
  expect(await filesUnder(dataDir)).toEqual([]);

  const details = await readFile(report.result.manifest.replace(/manifest\.json$/, 'stocktake.json'), 'utf8');
  const { readFrom, readUntil } = JSON.parse(details);
  const times = [began, Date.parse(readFrom), firstKill, settled, Date.parse(readUntil), Date.now()];
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});
