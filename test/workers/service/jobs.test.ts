// One worker, in this process, serves all these tests.
import { HeadObjectCommand, S3Client } from '@aws-sdk/client-s3';
import pg from 'pg';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../../src/client/index.js';
import { buildJob, jobId } from '../../../src/inventory/job/build.js';
import { loadSettings } from '../../../src/settings/settings.js';
import { runService } from '../../../src/workers/service/service.js';
import { jobStartOptions, ROLE_QUEUES } from '../../../src/workflows/job/protocol.js';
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
import { filesUnder, readReport } from '../../support/read-report.js';
import { addFilledBucket, createShardedStore, sql, storedKeys } from '../../support/sharded-store.js';
import {
  allThatTemporalKeeps,
  configurationOf,
  endOf,
  sessionsOn,
  startJob,
  startWebhook,
} from './support.js';

/** A COPY of it takes 0.4 s. The first ones wait until the test has seen two at once, and has moved the sequence. */
const SLOW_TABLE = `
  CREATE TABLE files AS SELECT 'file-' || n AS key FROM generate_series(1, 5) n;
  CREATE SEQUENCE two_were_seen;
  CREATE FUNCTION linger() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
    WHILE current_query() LIKE 'COPY%' LOOP
      PERFORM pg_sleep(0.4);
      EXIT WHEN (SELECT is_called FROM two_were_seen);
    END LOOP;
    RETURN true;
  END $$`;

const logLines: string[] = [];
const stop = new AbortController();
let temporal, client, stocktake, settings, webhook, service, reports;
let store, pausable, halfBusy, slowTable;
let smallKeys, outage;

const ended = (job: string) => endOf(client, stocktake, job);
const shows = (job: string, check: (details) => unknown) =>
  eventually(async () => {
    const details = await stocktake.jobs.show(job);
    expect(details).toSatisfy((shown) => Boolean(check(shown)));
    return details;
  }, 1000);
/** They come from Temporal's lists, which lag. */
const metricsHave = (line: string) =>
  eventually(async () => {
    const metrics = await fetch(`http://127.0.0.1:${settings.workerPort}/metrics`);
    expect(await metrics.text()).toContain(line);
  }, 1000);

beforeAll(async () => {
  const [env, databaseUrl] = await Promise.all([createNamespace(), createDatabase()]);
  Object.assign(process.env, env);
  [store, pausable, halfBusy] = await Promise.all([2, 1, 2].map(createShardedStore));
  smallKeys = await storedKeys(store, await addFilledBucket(store, 'small', 500, 4));
  await addFilledBucket(store, 'large', 4000, 64);
  await addFilledBucket(pausable, 'media', 60_000, 4);
  await addFilledBucket(pausable, 'tiny', 10, 1);
  await addFilledBucket(halfBusy, 'media', 2000, 4);
  slowTable = await createDatabase();
  await sql(slowTable, SLOW_TABLE);
  [reports, webhook, temporal] = await Promise.all([createBucket(), startWebhook([503]), watchTemporal(env)]);
  client = temporal.client;
  stocktake = createClient({ databaseUrl });
  settings = loadSettings({
    source: store.url,
    sources: {
      pausable: { url: pausable.url, rowsPerSecond: 100, transactionSeconds: 86_400, readersPerShard: 2 },
      halfBusy: { url: halfBusy.url, readersPerShard: 1 },
      slow: {
        url: slowTable,
        objects: 'SELECT key FROM files WHERE (SELECT linger())',
        readersPerShard: 2,
      },
    },
    databaseUrl,
    webhookUrl: webhook.url,
    staging: tempDir(),
    sweepSeconds: 2,
    drainSeconds: 0,
    workerPort: await reservePort(),
  });

  // Before any worker runs, a schedule fires several times.
  const encryption = { Prefix: 'nightly/', Encryption: { SSEKMS: { KeyId: 'test-key' } } };
  const often = configurationOf(
    'often',
    reports,
    { IsEnabled: true, Schedule: { Cron: '@every 2s' } },
    encryption,
  );
  outage = await stocktake.configurations.put('small', often);
  const schedule = client.schedule.getHandle('configuration/small/often');
  await eventually(
    async () => expect((await schedule.describe()).info.numActionsSkippedOverlap).toBeGreaterThan(1),
    1000,
  );
  await stocktake.configurations.put('small', { ...often, IsEnabled: false });

  const log = pino({ level: 'debug' }, { write: (line) => logLines.push(line) });
  await new Promise<void>((onReady, onFailure) => {
    service = runService({
      roles: ['workflow', 'copy', 'transfer'],
      settings,
      temporal: { connectionOptions: { address: env.TEMPORAL_ADDRESS }, namespace: env.TEMPORAL_NAMESPACE },
      log,
      signal: stop.signal,
      onReady,
    }).catch(onFailure);
  });
});

afterAll(async () => {
  stop.abort();
  await Promise.all([service, stocktake.close()]);
  await temporal.close();
  webhook.close();
});

test.concurrent('a schedule that fired through an outage gives one whole, encrypted report', async () => {
  expect(outage.missingRoles).toEqual(['workflow', 'copy', 'transfer']);
  const job = await ended(outage.job);
  const { keys, rows, manifest } = await readReport(job.manifest);
  expect(keys).toEqual(smallKeys);
  expect(job.manifest).toMatch(new RegExp(`^s3://${reports}/nightly/small/often/`));

  const { info } = await client.schedule.getHandle('configuration/small/often').describe();
  expect(info.numActionsTaken).toBe(1);
  expect(Number(manifest.creationTimestamp)).toBe(
    new Date(info.recentActions[0].scheduledAt).setUTCSeconds(0, 0),
  );

  const s3 = new S3Client({ forcePathStyle: true });
  for (const Key of await filesUnder(`s3://${reports}`)) {
    expect(await s3.send(new HeadObjectCommand({ Bucket: reports, Key }))).toMatchObject({
      ServerSideEncryption: 'aws:kms',
      SSEKMSKeyId: expect.stringContaining('test-key'),
    });
  }

  const objectBytes = rows.reduce((sum, { Size }) => sum + Number(Size), 0);
  expect(await stocktake.jobs.usage({ bucket: 'small', owner: 'media-team', since: '1h' })).toContainEqual(
    expect.objectContaining({ id: 'often', outcome: 'Done', objects: 500, objectBytes }),
  );
  expect((await stocktake.configurations.get('small', 'often')).lastRun).toMatchObject({ state: 'Done' });
  const search = `StocktakeBucket = "small" AND StocktakeState = "Done" AND WorkflowId = "${job.job}"`;
  await eventually(async () => expect((await client.workflow.count(search)).count).toBe(1));

  await metricsHave(
    `stocktake_configuration_last_success_timestamp_seconds{bucket="small",id="often"} ${Date.parse(job.endedAt) / 1000}`,
  );
});

test.concurrent('a long job lets a small one by, can be watched, paused, throttled and resumed, and its report is still exact', async () => {
  const job = await startJob(
    stocktake,
    'media',
    configurationOf('steered', tempDir(), { Source: 'pausable' }),
  );
  const running = await shows(job, ({ objects, objectsPerSecond }) => objects > 0 && objectsPerSecond < 140);
  expect(running).toMatchObject({ state: 'Copy', rowsPerSecond: 100, owner: 'media-team' });
  expect(running.secondsLeft).toBeGreaterThan(30);
  expect(await sessionsOn(pausable.shardUrls[0])).not.toEqual([]);
  expect(await stocktake.configurations.trigger('media', 'steered')).toMatchObject({ started: false });

  // Each of its groups has minutes to go, yet a small job on the same shard gets through.
  const tiny = await startJob(stocktake, 'tiny', configurationOf('tiny', tempDir(), { Source: 'pausable' }));
  expect(await ended(tiny)).toMatchObject({ state: 'Done', objects: 10 });
  expect(await stocktake.jobs.show(job)).toMatchObject({ state: 'Copy', files: 0 });

  await stocktake.jobs.pause(job);
  await eventually(async () => {
    expect((await client.workflow.getHandle(job).describe()).raw.pendingActivities).toEqual([]);
    expect(await stocktake.jobs.list({ state: 'Paused' })).toMatchObject([{ job, paused: true }]);
  }, 1000);
  await stocktake.jobs.throttle(job, 200);
  await shows(job, ({ paused, rowsPerSecond }) => paused && rowsPerSecond === 200);
  await eventually(async () => expect(await sessionsOn(pausable.shardUrls[0])).toEqual([]));

  await stocktake.jobs.resume(job);
  await shows(job, ({ paused, objectsPerSecond }) => !paused && objectsPerSecond > 0);
  await stocktake.jobs.throttle(job, null);
  expect((await readReport((await ended(job)).manifest)).keys).toEqual(await storedKeys(pausable, 1));
  await expect(stocktake.jobs.pause(job)).rejects.toThrow('is not running. It ended as Done');
});

test.concurrent('a shard with no free reader holds up no other, and a cancelled job leaves nothing', async () => {
  // Another job's reader, as the shard sees one.
  const reader = new pg.Client(halfBusy.shardUrls[0]);
  await reader.connect();
  await reader.query('SELECT pg_advisory_lock($1, 1)', [0x53544b54]);
  const to = tempDir();
  const job = await startJob(stocktake, 'media', configurationOf('cancelled', to, { Source: 'halfBusy' }));
  const [{ count }] = await sql(halfBusy.shardUrls[1], 'SELECT count(*)::int FROM s3db.objects');
  await shows(job, ({ objects, files }) => objects === count && files === 1);
  await eventually(async () => expect(await filesUnder(to)).toEqual([expect.stringMatching(/\.csv\.gz$/)]));

  await stocktake.jobs.cancel(job);
  expect(await ended(job)).toMatchObject({ state: 'Cancelled', running: false });
  await reader.end();
  expect(await filesUnder(to)).toEqual([]);
});

test.concurrent('failures are told in plain words: a deadline, an unknown source, a termination', async () => {
  const to = tempDir();
  const slowly = { RowsPerSecond: 20, Concurrency: 1 };
  const [late, lost, killed] = await Promise.all([
    startJob(stocktake, 'large', configurationOf('late', to, { ...slowly, DeadlineHours: 0.001 })),
    startJob(stocktake, 'large', configurationOf('lost', to, { Source: 'elsewhere' })),
    startJob(stocktake, 'large', configurationOf('killed', to, slowly)),
  ]);
  await shows(killed, ({ objects }) => objects > 0);
  const staged = async () =>
    (await filesUnder(settings.staging)).filter((key) => key.includes(killed.slice(-12)));
  expect(await staged()).not.toEqual([]);
  await client.workflow.getHandle(killed).terminate();

  const errors = {
    [late]: 'The job passed its deadline of 0.001 hours.',
    [lost]: 'There is no source "elsewhere" in the settings',
    [killed]: 'The job was terminated.',
  };
  await eventually(() => expect(webhook.calls).toHaveLength(3));
  for (const { job, error, text } of webhook.calls)
    expect([error, text]).toEqual([expect.stringContaining(errors[job]), expect.stringContaining(error)]);
  expect(await ended(late)).toMatchObject({ state: 'Failed', error: expect.stringContaining(errors[late]) });
  await expect(client.workflow.getHandle(lost).result()).rejects.toMatchObject({
    cause: { message: expect.stringContaining(errors[lost]) },
  });
  await eventually(async () => {
    expect([await staged(), await filesUnder(to)]).toEqual([[], []]);
    expect(await stocktake.jobs.list({ bucket: 'large', state: 'terminated' })).toMatchObject([
      { job: killed },
    ]);
  });
});

test('twenty jobs at once keep to the limit of readers on a shard', async () => {
  const destination = { url: tempDir() };
  const queues = { ...ROLE_QUEUES, steps: ROLE_QUEUES.workflow };
  const watcher = new pg.Client(slowTable);
  await watcher.connect();
  const seen = new Set();
  let done = false;
  const results = Promise.all(
    Array.from({ length: 20 }, (_, index) => {
      const job = buildJob({ source: 'slow', bucket: 'slow', id: `crowd-${index}`, destination });
      // An overloaded Temporal loses a task now and then, and only this timeout brings it back.
      const options = jobStartOptions({ job, queues, heartbeatSeconds: 8, waitSeconds: 60 });
      return client.workflow.execute('inventory', { ...options, workflowId: jobId(job) });
    }),
  ).finally(() => {
    done = true;
  });
  while (!done) {
    const { rows } = await watcher.query(`SELECT count(*)::int, pg_sleep(0.03) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name = 'stocktake' AND query LIKE 'COPY%'`);
    seen.add(rows[0].count);
    if (rows[0].count >= 2) await watcher.query("SELECT nextval('two_were_seen')");
  }
  await watcher.end();
  expect(Math.max(...seen)).toBe(2);
  expect((await results).map(({ objects }) => objects)).toEqual(Array(20).fill(5));
});

test('each job is recorded once, however often the sweep has seen it', async () => {
  const usage = await eventually(async () => {
    const records = await stocktake.jobs.usage();
    expect(records.filter(({ bucket }) => bucket === 'slow')).toHaveLength(20);
    return records.filter(({ bucket }) => bucket !== 'slow');
  });
  expect(usage.map(({ id, outcome }) => `${id} ${outcome}`).sort()).toEqual([
    'cancelled Cancelled',
    'killed Terminated',
    'late Failed',
    'lost Failed',
    'often Done',
    'steered Done',
    'tiny Done',
  ]);
  expect(logLines.filter((line) => line.includes('The sweep failed'))).toEqual([]);
});

test('a schedule that falls due during an `inventory run` of its id is a failure like any other', async () => {
  const { job: workflowId } = await stocktake.configurations.put('small', configurationOf('taken', reports));
  // A stand-in for the run by hand: a job of that id which no worker takes.
  const job = buildJob({
    source: 'test',
    bucket: 'small',
    id: 'taken',
    destination: { url: `s3://${reports}` },
  });
  const byHand = await client.workflow.start('inventory', { workflowId, taskQueue: 'none', memo: { job } });
  await client.schedule.getHandle('configuration/small/taken').trigger();

  const failure = { id: 'taken', scheduled: true, error: expect.stringContaining('has not ended') };
  await eventually(async () => {
    expect(await stocktake.jobs.list({ id: 'taken', state: 'Failed' })).toMatchObject([failure]);
    expect((await stocktake.jobs.usage()).filter(({ id }) => id === 'taken')).toMatchObject([failure]);
    expect(webhook.calls.filter(({ id }) => id === 'taken')).toMatchObject([failure]);
  });
  const { lastRun } = await stocktake.configurations.get('small', 'taken');
  expect(lastRun).toMatchObject({ ...failure, state: 'Failed' });
  const metric = `stocktake_configuration_last_failure_timestamp_seconds{bucket="small",id="taken"} ${Date.parse(lastRun.endedAt) / 1000}`;
  await metricsHave(metric);
  await byHand.terminate();
});

test('no history, schedule, log line or usage record holds a secret', async () => {
  const kept = await allThatTemporalKeeps(client);
  const log = logLines.join('');
  expect(kept).toContain('postgres://127.0.0.1');
  expect(log).toContain('The webhook answered 503');
  const everything = kept + log + JSON.stringify([await stocktake.jobs.usage(), await stocktake.jobs.list()]);
  for (const secret of [new URL(store.url).password, s3Env().AWS_SECRET_ACCESS_KEY, 'hook-secret']) {
    expect(secret).not.toBe('');
    expect(everything.includes(secret)).toBe(false);
  }
});
