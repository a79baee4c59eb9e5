// The commands, with workers as processes of their own.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HeadObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openInventory } from '../../../src/client/inventory.js';
import { startPostgres } from '../../../src/local/index.js';
import { watchTemporal } from '../../support/history.js';
import {
  createBucket,
  createDatabase,
  createNamespace,
  eventually,
  reservePort,
  s3Env,
  stocktake,
  tempDir,
} from '../../support/index.js';
import { filesUnder, readReport, reportOf, runInventory } from '../../support/read-report.js';
import { startS3Gate } from '../../support/s3-gate.js';
import { addFilledBucket, createShardedStore, sql, storedKeys } from '../../support/sharded-store.js';
import { configurationOf, endOf, startJob } from './support.js';

const processes: ReturnType<typeof stocktake>[] = [];
let env, temporal, inventory, store, staging;

beforeAll(async () => {
  const namespace = await createNamespace();
  Object.assign(process.env, namespace);
  [temporal, store, staging] = await Promise.all([
    watchTemporal(namespace),
    createShardedStore(2),
    createBucket(),
  ]);
  await addFilledBucket(store, 'media', 8000, 8);
  inventory = openInventory();
  env = { ...namespace, ...s3Env(), STOCKTAKE_DATABASE_URL: await createDatabase() };
});

afterAll(async () => {
  for (const child of processes) child.kill('SIGKILL');
  await Promise.all([inventory.close(), temporal.close()]);
});

async function run(words: string, namespace = {}) {
  const { exitCode, stdout, stderr } = await stocktake(words.split(' '), { env: { ...env, ...namespace } });
  expect(exitCode, stderr).toBe(0);
  return { stdout, stderr };
}

function startWorker(args: string[], settings = {}) {
  const shared = {
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_STAGING: `s3://${staging}`,
    STOCKTAKE_HEARTBEAT_SECONDS: '10',
  };
  const child = stocktake(['worker', ...args], { env: { ...env, ...shared, ...settings } });
  processes.push(child);
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  return { child, ready: () => eventually(() => expect(log).toContain('The worker is ready.'), 100) };
}

test("configurations are put, printed, listed and deleted as AWS's JSON", async ({ onTestFinished }) => {
  // A namespace of its own, so that no other test gets the job if the week ends while the schedule is enabled.
  const own = await createNamespace();
  const { configurations, close } = openInventory(undefined, {
    connectionOptions: { address: own.TEMPORAL_ADDRESS },
    namespace: own.TEMPORAL_NAMESPACE,
  });
  onTestFinished(close);
  const weekly = {
    ...configurationOf('weekly', 'reports', { IsEnabled: true, Schedule: { Frequency: 'Weekly' } }),
    Filter: { Prefix: 'logs/' },
  };
  const file = join(tempDir(), 'weekly.json');
  writeFileSync(file, JSON.stringify(weekly));
  const put = await run(
    `inventory schedule put --bucket media --inventory-configuration file://${file}`,
    own,
  );
  expect(put.stderr).toContain('No worker is polling');
  const next = new Date(/runs at (\S+Z)/.exec(put.stdout)?.[1] as string);
  expect([next.getUTCDay(), next.getTime() % 86_400_000]).toEqual([0, 0]);
  expect(JSON.parse((await run('inventory schedule get --bucket media --id weekly', own)).stdout)).toEqual(
    weekly,
  );

  const badCron = { ...weekly, Schedule: { Cron: 'at dawn' } };
  await expect(configurations.put('media', badCron)).rejects.toMatchObject({ code: 'InvalidArgument' });
  await configurations.put('media', { ...weekly, IsEnabled: false });
  await configurations.put('media2', { ...weekly, IsEnabled: false });
  await eventually(async () => expect(await configurations.list()).toHaveLength(2), 1000);
  expect(await configurations.list('media')).toMatchObject([
    { configuration: { IsEnabled: false }, nextRunAt: undefined },
  ]);
  await configurations.delete('media', 'weekly');
  expect(await configurations.list()).toMatchObject([{ bucket: 'media2' }]);
  await expect(configurations.trigger('media', 'weekly')).rejects.toMatchObject({
    code: 'NoSuchConfiguration',
  });
});

test('two workers share a job through S3, and it survives the death of one', async ({ onTestFinished }) => {
  const [port, reports] = await Promise.all([reservePort(), createBucket()]);
  // Each of the two takes one group, and cannot finish it while its gate holds the upload.
  const gates = await Promise.all([startS3Gate(), startS3Gate()]);
  const bothAreCopying = Promise.all(gates.map((gate) => gate.hold(/\.csv\.gz/)));
  for (const gate of gates) onTestFinished(gate.close);
  const [survivor, victim] = [`workflow,copy,transfer --port ${port}`, 'copy'].map((words, index) =>
    startWorker(`--copy-concurrency 1 --role ${words}`.split(' '), {
      AWS_ENDPOINT_URL: gates[index].endpoint,
    }),
  );
  await Promise.all([survivor.ready(), victim.ready()]);
  expect((await fetch(`http://127.0.0.1:${port}/healthz`)).status).toBe(200);
  const stranger = startWorker(['--role', 'transfer'], { STOCKTAKE_STAGING: tempDir() });

  const put = await run(
    `inventory schedule put --bucket media --to s3://${reports} --sse-s3 --rows-per-second 8000 --disabled`,
  );
  expect(put.stderr).toBe('');
  const { job } = await inventory.configurations.get('media', 'default');
  const waiting = run('inventory schedule trigger --bucket media --wait --json');
  await bothAreCopying;
  victim.child.kill('SIGKILL');
  gates[0].release();

  const { manifest } = JSON.parse((await waiting).stdout);
  const report = await readReport(manifest);
  expect(report.keys).toEqual(await storedKeys(store, 1));
  expect(await temporal.activities(job)).toContainEqual({
    name: 'copyGroup',
    attempt: expect.toSatisfy((attempt) => attempt > 1),
  });
  const delivered = await filesUnder(`s3://${reports}`);
  expect(delivered.filter((key) => key.includes('/data/'))).toHaveLength(report.manifest.files.length);
  const head = new HeadObjectCommand({ Bucket: reports, Key: report.manifest.files[0].key });
  expect((await new S3Client({ forcePathStyle: true }).send(head)).ServerSideEncryption).toBe('AES256');
  expect((await filesUnder(`s3://${staging}`)).filter((key) => !key.includes('/marks/'))).toEqual([]);
  expect(await stranger.child).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('the same STOCKTAKE_STAGING'),
  });

  survivor.child.kill('SIGTERM');
  const { exitCode, stderr } = await survivor.child;
  expect(exitCode).toBe(0);
  expect(stderr.split('\n').map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ msg: 'The job ended as Done.', bucket: 'media', objects: 8000 }),
  );
  expect(stderr).not.toContain(new URL(store.url).password);

  await eventually(async () => expect(await inventory.jobs.list()).toMatchObject([{ state: 'Done' }]));
  const [list, show, usage] = await Promise.all([
    run('jobs list'),
    run('jobs show --bucket media'),
    run('jobs usage --csv'),
  ]);
  expect(list.stdout).toMatch(new RegExp(`${job} +Done +8,000`));
  expect(show.stdout).toContain(manifest);
  expect(usage.stdout.split('\n').slice(1)).toEqual([
    expect.stringContaining(',media,default,media-team,Done,8000,'),
  ]);
});

test.concurrent('a replica is read once it has caught up, and SIGTERM lets a copy finish', async ({
  onTestFinished,
}) => {
  const primary = await startPostgres({ dir: tempDir(), settings: { fsync: 'off' } });
  onTestFinished(() => primary.stop());
  await sql(primary.url, 'CREATE TABLE files (key text)');
  const replica = await startPostgres({ dir: tempDir(), standbyOf: primary.url, settings: { fsync: 'off' } });
  onTestFinished(() => replica.stop());
  await sql(replica.url, 'SELECT pg_wal_replay_pause()');
  await sql(primary.url, "INSERT INTO files SELECT 'file-' || n FROM generate_series(1, 400) n");
  const config = join(tempDir(), 'stocktake.yaml');
  const objects = 'SELECT key, CASE WHEN pg_is_in_recovery() THEN 1 ELSE 0 END AS size FROM files';
  const source = { url: primary.url, objects, replicas: { 0: replica.url }, rowsPerSecond: 100 };
  writeFileSync(config, JSON.stringify({ sources: { files: source } }));
  const worker = startWorker(['--role', 'workflow', 'copy', 'transfer'], { STOCKTAKE_CONFIG: config });

  const job = await startJob(inventory, 'files', configurationOf('daily', tempDir(), { Source: 'files' }));
  await eventually(
    async () =>
      expect((await inventory.jobs.show(job)).retries).toMatchObject([
        { step: 'copyGroup', reason: expect.stringContaining('has not yet replayed') },
      ]),
    1000,
  );
  await sql(replica.url, 'SELECT pg_wal_replay_resume()');
  await eventually(async () => expect((await inventory.jobs.show(job)).objects).toBeGreaterThan(0));
  worker.child.kill('SIGTERM');
  expect((await worker.child).exitCode).toBe(0);
  await eventually(
    async () =>
      expect(await temporal.activities(job)).toContainEqual({
        name: 'copyGroup',
        attempt: expect.any(Number),
      }),
    1000,
  );

  startWorker(['--role', 'workflow', 'transfer'], { STOCKTAKE_CONFIG: config });
  const { rows } = await readReport((await endOf(temporal.client, inventory, job)).manifest);
  expect(rows.map(({ Size }) => Size)).toEqual(Array(400).fill('1'));
});

test.concurrent('`inventory run` on a shared Temporal is steered by `jobs` and recorded', async () => {
  const flags = { source: store.url, bucket: 'media', id: 'by-hand', to: tempDir(), 'rows-per-second': 20 };
  const command = runInventory(flags, { env });
  processes.push(command);
  await eventually(
    async () => expect(await inventory.jobs.list({ id: 'by-hand', state: 'Copy' })).toHaveLength(1),
    1000,
  );
  await run('jobs throttle --bucket media --id by-hand --off');
  expect((await reportOf(command)).keys).toHaveLength(8000);
  expect(
    await sql(
      env.STOCKTAKE_DATABASE_URL,
      "SELECT outcome, scheduled FROM stocktake.jobs WHERE configuration_id = 'by-hand'",
    ),
  ).toEqual([{ outcome: 'Done', scheduled: false }]);
});
