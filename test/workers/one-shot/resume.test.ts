import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { jobId } from '../../../src/inventory/job/build.js';
import { startPostgres } from '../../../src/local/index.js';
import { startOrResume } from '../../../src/workers/one-shot/resume.js';
import { watchTemporal } from '../../support/history.js';
import {
  createBucket,
  createDatabase,
  createNamespace,
  eventually,
  reservePort,
  s3Env,
  tempDir,
} from '../../support/index.js';
import { filesUnder, reportOf, runInventory } from '../../support/read-report.js';
import { startS3Gate } from '../../support/s3-gate.js';
import { createStore } from '../../support/sharded-layout.js';
import {
  addBucket,
  addFilledBucket,
  createShardedStore,
  sql,
  storedKeys,
} from '../../support/sharded-store.js';

/** In MiB. Smaller groups would wait for each other to be transferred. */
const GROUP_FILLS_A_FILE = 0.1;
let namespace, temporal;
beforeAll(async () => {
  namespace = await createNamespace();
  temporal = await watchTemporal(namespace);
});
afterAll(() => temporal.close());

async function setUp(env = namespace) {
  const store = await createShardedStore(2);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 6000, 8));
  const dataDir = tempDir();
  const options = {
    env: { ...env, ...s3Env(), STOCKTAKE_DATA_DIR: dataDir, STOCKTAKE_HEARTBEAT_SECONDS: '10' },
  };
  const run = (flags) => runInventory({ source: store.url, bucket: 'media', ...flags }, options);
  return { store, keys, dataDir, run };
}

/** A throttled reader has all its rows in the socket at once, and then holds its transaction open. */
async function untilReading(url) {
  const reading = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^COPY'";
  // A new connection for each look would keep half a core busy.
  const watcher = new pg.Client(url);
  await watcher.connect();
  await eventually(async () => expect((await watcher.query(reading)).rowCount).toBeGreaterThan(0), 50);
  await watcher.end();
}

async function expectOneReport(destination, { manifest }, dataDir) {
  expect(await filesUnder(destination)).toHaveLength(manifest.files.length + 4);
  expect(await filesUnder(dataDir)).toEqual([]);
}

async function kill(command, signal = 'SIGKILL') {
  command.kill(signal);
  return await command;
}

test.concurrent('killed in Copy, Transfer and Manifest, the same command ends with one whole report', async () => {
  // With no Temporal configured: the command's own server dies with it each time.
  const [{ store, keys, dataDir, run }, bucket, gate] = await Promise.all([
    setUp({}),
    createBucket(),
    startS3Gate(),
  ]);
  const flags = {
    to: `s3://${bucket}`,
    'to-endpoint': gate.endpoint,
    concurrency: 1,
    'rows-per-second': 500,
    'file-size': GROUP_FILLS_A_FILE,
  };
  const delivering = gate.hold(/\.csv\.gz/);

  let command = run(flags);
  await untilReading(store.shardUrls[1]);
  await delivering;
  await kill(command);
  // The first shard's group was finished. Were it read again, the report would lack these.
  await sql(store.shardUrls[0], 'DELETE FROM s3db.objects');

  command = run(flags);
  await gate.hold(/\.csv\.gz/);
  // There are three if the first kill came just after the second group had written its own.
  const receipts = async () => (await filesUnder(dataDir)).filter((name) => name.endsWith('.receipt'));
  await eventually(async () => expect((await receipts()).length).toBeGreaterThanOrEqual(2));
  expect((await kill(command)).stderr).toContain('Resuming the job');

  command = run(flags);
  await gate.hold(/manifest\.checksum/);
  await kill(command);

  gate.open();
  const report = await reportOf(run(flags)).finally(gate.close);
  expect(report.keys).toEqual(keys);
  await expectOneReport(`s3://${bucket}`, report, dataDir);
});

test.concurrent('an attempt that wakes after its retry has finished leaves no trace', async () => {
  const { store, keys, dataDir, run } = await setUp();
  const flags = { to: tempDir(), 'rows-per-second': 1000 };
  const frozen = run(flags);
  await untilReading(store.shardUrls[0]);
  frozen.kill('SIGSTOP');
  const report = await reportOf(run(flags)).finally(() => frozen.kill('SIGCONT'));
  expect((await reportOf(frozen)).result.manifest).toBe(report.result.manifest);

  const activities = await temporal.activities(report.result.job);
  expect(activities.find(({ name }) => name === 'copyGroup').attempt).toBeGreaterThan(1);
  expect(report.keys).toEqual(keys);
  await expectOneReport(flags.to, report, dataDir);
});

test.concurrent('after Ctrl-C other flags are refused, and --restart clears up after the old run', async () => {
  const { store, keys, dataDir, run } = await setUp();
  const to = tempDir();
  const command = run({ to, concurrency: 1, 'rows-per-second': 500, 'file-size': GROUP_FILLS_A_FILE });
  await untilReading(store.shardUrls[1]);
  await eventually(async () => expect(await filesUnder(to)).not.toEqual([]), 50);
  expect(await kill(command, 'SIGINT')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('same command resumes'),
  });

  expect((await run({ to, concurrency: 1, 'file-size': GROUP_FILLS_A_FILE })).stderr).toContain(
    'An unfinished run of this job has rowsPerSecond 500.',
  );
  const report = await reportOf(run({ to, restart: true }));
  expect(report.keys).toEqual(keys);
  await expectOneReport(to, report, dataDir);
});

test.concurrent('a job that began more than 12 hours ago is started afresh', async () => {
  const { keys, dataDir, run } = await setUp();
  const to = tempDir();
  const { result } = await reportOf(run({ to }));
  const { taskQueue, memo } = await temporal.client.workflow.getHandle(result.job).describe();
  // A stand-in for yesterday's run: it has only its memo, and would fail if it were resumed.
  const startedAt = new Date(Date.now() - 13 * 3_600_000).toISOString();
  await temporal.client.workflow.start('inventory', {
    workflowId: result.job,
    taskQueue,
    memo: { ...memo, startedAt },
  });
  const report = await reportOf(run({ to }));
  expect(report.stderr).toContain('more than 12 hours ago');
  expect(report.keys).toEqual(keys);
  expect(await filesUnder(dataDir)).toEqual([]);
});

test.concurrent('two different runs at once can share a data directory', async () => {
  const { keys, dataDir, run } = await setUp({});
  const to = tempDir();
  const [all, logs] = await Promise.all([
    reportOf(run({ to })),
    reportOf(run({ to, id: 'logs', prefix: 'logs/' })),
  ]);
  expect(all.keys).toEqual(keys);
  expect(logs.keys).toEqual(keys.filter((key) => key.startsWith('logs/')));
  expect(await filesUnder(dataDir)).toEqual([]);
});

test.concurrent('a shard that is down is waited for, the progress line says so, and no password is kept', async () => {
  const dir = tempDir();
  let server = await startPostgres({ dir, port: await reservePort() });
  try {
    const store = await createStore([await createDatabase(), server.url], `down${server.port}`, 2);
    const keys = await storedKeys(store, await addFilledBucket(store, 'media', 2000, 4));
    await server.stop();
    const to = tempDir();
    const command = runInventory({ source: store.url, bucket: 'media', to }, { env: namespace });
    let said = '';
    command.stderr.on('data', (text) => {
      said += text;
    });
    await eventually(() => expect(said).toMatch(/waiting to try again: Shard 1 at .*ECONNREFUSED/));
    server = await startPostgres({ dir, port: server.port });
    expect((await reportOf(command)).keys).toEqual(keys);

    const events = await temporal.events(jobId({ bucket: 'media', id: 'default', destination: { url: to } }));
    const history = JSON.stringify(
      events.map((event) => event.constructor.toObject(event)),
      (_, value) => (value?.type === 'Buffer' ? String(Buffer.from(value.data)) : value),
    );
    // Only the last failure is kept, which may be from while the server was starting.
    expect(history).toContain('Shard 1 at');
    for (const url of [store.url, server.url]) expect(history + said).not.toContain(new URL(url).password);
  } finally {
    await server.stop();
  }
});

test.concurrent('--all-buckets resumes, and makes a finished report again only if it has been removed', async () => {
  const { store, keys, dataDir } = await setUp();
  for (const bucket of ['a-kept', 'b-removed']) await addBucket(store, bucket, 1);
  const flags = { source: store.url, 'all-buckets': true, to: tempDir(), 'rows-per-second': 1000 };
  const run = () => runInventory(flags, { env: { ...namespace, STOCKTAKE_DATA_DIR: dataDir } });
  const reports = async () => (await filesUnder(flags.to)).filter((name) => name.endsWith('.checksum'));
  const command = run();
  await eventually(async () => expect(await reports()).toHaveLength(2), 50);
  await untilReading(store.shardUrls[1]);
  await kill(command, 'SIGINT');
  await rm(join(flags.to, 'b-removed'), { recursive: true });
  const results = JSON.parse((await run()).stdout);
  expect(results.map(({ objects }) => objects)).toEqual([0, 0, keys.length]);
  expect(results.filter(({ manifest }) => !existsSync(manifest))).toEqual([]);
  expect(await reports()).toHaveLength(3);
});

test('a job that the command found unfinished, and whose turn comes after it has ended, is not started again', async () => {
  const start = {
    workflowType: 'inventory',
    workflowId: 'ended',
    taskQueue: 'none',
    args: [],
    memo: { job: {} },
  };
  const first = await temporal.client.workflow.start(start.workflowType, start);
  await first.terminate();
  const handle = await startOrResume(temporal.client, { ...start, wasUnfinished: true }, { rerun: 'auto' });
  expect((await handle.describe()).runId).toBe(first.firstExecutionRunId);
});
