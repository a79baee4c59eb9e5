// Records what a release stores, for later releases to open: `npx tsx test/upgrades/record.ts`, after a build.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { historyToJSON } from '@temporalio/common/lib/proto-utils.js';
import { execa } from 'execa';
import { STOCKTAKE, withBench } from '../../bench/support/index.js';
import { createClient } from '../../src/client/index.js';
import { ensureDatabase } from '../../src/local/index.js';
import { startProcess } from '../../src/local/process.js';
import { openStorage } from '../../src/storage/open.js';
import { createS3Client } from '../../src/storage/s3-client.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { addFilledBucket, createStore, sql } from '../support/sharded-layout.js';
import { ensureTool } from '../support/tools.js';

const folder = join('test/fixtures', JSON.parse(readFileSync('package.json', 'utf8')).version);
if (existsSync(folder)) throw new Error(`${folder} is recorded already.`);

function save(name: string, content: string | Buffer) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

async function until(holds: () => Promise<unknown>) {
  while (!(await holds().catch(() => false))) await new Promise((resume) => setTimeout(resume, 500));
}

await withBench(1, async (bench) => {
  const [postgres, temporal, memcached, minio] = await Promise.all([
    bench.postgres(),
    bench.temporal(),
    bench.memcached(),
    bench.minio(),
  ]);
  const store = await createStore([postgres.url], 'store', 2);
  await addFilledBucket(store, 'media', 20, 4);
  const cwd = bench.tempDir();
  writeFileSync(
    join(cwd, 'stocktake.yaml'),
    JSON.stringify({ source: 'store', sources: { store: { url: store.url } } }),
  );
  const database = await ensureDatabase(postgres.url, 'reporting');
  Object.assign(process.env, minio.env, {
    TEMPORAL_ADDRESS: temporal.address,
    STOCKTAKE_DATABASE_URL: database,
    STOCKTAKE_MEMCACHED: memcached.address,
    STOCKTAKE_SLICE_SECONDS: '3',
    // A directory's path would be in the histories.
    STOCKTAKE_STAGING: 's3://files/staging',
  });
  for (const Bucket of ['reports', 'files'])
    await (await createS3Client()).send(new CreateBucketCommand({ Bucket }));
  await (await openStorage({ url: 's3://files/media' })).put('orphan', Buffer.from('unnamed'));
  const isReady = (output: string) => output.includes('The worker is ready');
  const worker = await startProcess({
    name: 'The worker',
    command: [...STOCKTAKE, 'worker'],
    env: process.env,
    cwd,
    isReady,
  });
  const [stocktake, client] = [createClient(), await connectTemporal()];

  await stocktake.watchlist.add({ users: ['ann'] });
  stocktake.log('ann', 'download', { time: new Date('2026-03-01T10:00Z'), detail: 'a.pdf' });
  stocktake.log('bob', 'login', { time: new Date('2026-03-02T10:00Z'), count: 5 });
  await stocktake.flush();

  const { jobs, configurations } = stocktake;
  async function start(bucket: string, Id: string, Format: string, more = {}) {
    const Destination = { S3BucketDestination: { Bucket: 'arn:aws:s3:::reports', Format } };
    const always = { IsEnabled: false, IncludedObjectVersions: 'Current', Schedule: { Frequency: 'Daily' } };
    await configurations.put(bucket, {
      Id,
      ...always,
      OptionalFields: ['Size', 'ETag'],
      Destination,
      ...more,
    });
    return (await configurations.trigger(bucket, Id)).job;
  }
  const markMoving = (moving: boolean) =>
    sql(store.shardUrls[0], 'UPDATE s3db.chunks SET moving = $1 WHERE hash_from = 0', [moving]);
  await markMoving(true);
  const [steered, cancelled] = [await start('media', 'csv', 'CSV'), await start('media', 'cancelled', 'CSV')];
  for (const job of [steered, cancelled]) await until(async () => (await jobs.show(job)).waitingFor);
  await jobs.cancel(cancelled);
  await jobs.pause(steered);
  await jobs.throttle(steered, 1000);
  await markMoving(false);
  await jobs.resume(steered);
  await start('media', 'parquet', 'Parquet', { Incremental: true });
  await start('unknown', 'failed', 'CSV');
  const Reconcile = { With: 's3://files/media', Grace: '0s', Force: true };
  await start('media', 'orphans', 'CSV', { OptionalFields: undefined, Reconcile });
  const running = "ExecutionStatus = 'Running' AND WorkflowType NOT IN ('clientPolicy', 'collectSlice')";
  await until(
    async () => (await jobs.usage()).length === 5 && (await client.workflow.count(running)).count === 0,
  );

  const saved = new Set<string>();
  for await (const { workflowId, runId, type, status } of client.workflow.list()) {
    const name = [type, type === 'inventory' ? workflowId.split('/')[2] : status.name.toLowerCase()].join(
      '-',
    );
    if (saved.has(name) || (status.name === 'RUNNING' && type !== 'clientPolicy')) continue;
    saved.add(name);
    const json = historyToJSON(await client.workflow.getHandle(workflowId, runId).fetchHistory());
    // Identities and the queues named after them hold this machine's name, and stack traces its paths.
    const events = JSON.parse(json.replace(/"\d+@[^"]*"/g, '"worker"'), (key, value) =>
      key === 'stackTrace' ? undefined : value,
    ).events;
    const lines = events.map((event) => JSON.stringify(event)).join(',\n');
    save(`histories/${name}.json`, `{"workflowId":${JSON.stringify(workflowId)},"events":[\n${lines}\n]}\n`);
  }
  await Promise.all([worker.stop(), stocktake.close(), client.connection.close()]);

  const reports = await openStorage({ url: 's3://reports' });
  for (const key of await reports.list('')) save(`reports/${key}`, await reports.get(key));
  const { stdout } = await execa(await ensureTool('pg_dump'), ['--inserts', '--no-owner', database]);
  save(
    'database.sql',
    stdout.replace(/^(--|\\|SET (?!check_function_bodies)).*\n/gm, '').replace(/\n{2,}/g, '\n'),
  );
});
