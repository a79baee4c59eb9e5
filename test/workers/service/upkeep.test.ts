// What follows a scheduled job's checksum, with workers as processes of their own. The tests build on each other.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openInventory } from '../../../src/client/inventory.js';
import { openReport, releaseReports } from '../../../src/client/reports.js';
import { buildJob, jobId } from '../../../src/inventory/job/build.js';
import { jobStartOptions, ROLE_QUEUES } from '../../../src/workflows/job/protocol.js';
import { watchTemporal } from '../../support/history.js';
import {
  createBucket,
  createNamespace,
  eventually,
  reservePort,
  s3Env,
  stocktake,
  tempDir,
} from '../../support/index.js';
import { filesUnder, readReport } from '../../support/read-report.js';
import { startS3Gate } from '../../support/s3-gate.js';
import { addFilledBucket, createShardedStore, sql } from '../../support/sharded-store.js';
import { configurationOf, endOf, startJob, startWebhook } from './support.js';

const destination = tempDir();
const folder = join(destination, 'shrinking', 'default');
let env, temporal, inventory, store, staging, webhook, gate, worker, shrinking;

async function startWorker() {
  const port = await reservePort();
  const settings = {
    AWS_ENDPOINT_URL: gate.endpoint,
    STOCKTAKE_STAGING: `s3://${staging}`,
    STOCKTAKE_WEBHOOK_URL: webhook.url,
  };
  const config = join(tempDir(), 'stocktake.yaml');
  writeFileSync(config, JSON.stringify({ source: 'store', sources: { store: { url: store.url } } }));
  const child = stocktake(['worker', '--port', `${port}`], {
    env: { ...env, ...settings, STOCKTAKE_CONFIG: config },
  });
  worker = { child, metrics: async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text() };
  await eventually(async () => expect((await fetch(`http://127.0.0.1:${port}/healthz`)).ok).toBe(true));
}

async function run(words: string) {
  const { exitCode, stdout, stderr } = await stocktake(words.split(' '), { env });
  expect(exitCode, stderr).toBe(0);
  return stdout + stderr;
}

/** Runs the configuration of the shrinking bucket once more. */
async function trigger() {
  const { lastRun, job } = await inventory.configurations.get('shrinking', 'default');
  await eventually(async () =>
    expect((await inventory.configurations.trigger('shrinking', 'default')).started).toBe(true),
  );
  await eventually(async () =>
    expect((await temporal.client.workflow.getHandle(job).describe()).runId).not.toBe(lastRun?.run),
  );
  return endOf(temporal.client, inventory, job);
}

/** A job as a schedule would start it, but with parts small enough for its index to have three. */
function startWithParts(id: string) {
  const job = buildJob({
    source: 'store',
    bucket: 'media',
    id,
    destination: { url: destination },
    fileBytes: 8000,
  });
  const queues = { ...ROLE_QUEUES, steps: ROLE_QUEUES.workflow };
  const upkeep = { maxLossPercent: 50, objectsPerIndexPart: 1000 };
  const options = jobStartOptions({
    job,
    queues,
    heartbeatSeconds: 8,
    waitSeconds: 60,
    listing: 'memo',
    upkeep,
  });
  return temporal.client.workflow.start('inventory', { ...options, workflowId: jobId(job) });
}

const reports = () => readdirSync(folder).filter((name) => /^\d/.test(name));
const events = (id: string) => webhook.calls.filter((call) => call.id === id).map(({ event }) => event);
const staged = async () => (await filesUnder(`s3://${staging}`)).filter((key) => !key.includes('/marks/'));

beforeAll(async () => {
  const namespace = await createNamespace();
  Object.assign(process.env, namespace);
  env = { ...namespace, ...s3Env() };
  [temporal, store, staging, webhook, gate] = await Promise.all([
    watchTemporal(namespace),
    createShardedStore(1),
    createBucket(),
    startWebhook(),
    startS3Gate(),
  ]);
  shrinking = await addFilledBucket(store, 'shrinking', 100, 1);
  await addFilledBucket(store, 'media', 3000, 1);
  inventory = openInventory();
  await Promise.all([
    startWorker(),
    run(`inventory schedule put --bucket shrinking --to ${destination} --keep 1 --announce --disabled`),
  ]);
});

afterAll(async () => {
  worker.child.kill('SIGKILL');
  await Promise.all([inventory.close(), temporal.close(), webhook.close(), gate.close()]);
});

test.concurrent('a bucket that has lost most of its objects calls the webhook, and Keep spares the report before', async () => {
  const first = await trigger();
  expect(first).toMatchObject({ state: 'Done', objects: 100, hold: undefined, warning: undefined });
  const ofBucket = `bucket_id = ${shrinking}`;
  await sql(
    store.shardUrls[0],
    `DELETE FROM s3db.objects WHERE ${ofBucket} AND key NOT IN (SELECT key FROM s3db.objects WHERE ${ofBucket} LIMIT 49)`,
  );

  const hold = { before: { objects: 100, bytes: first.objectBytes }, after: { objects: 49 } };
  expect(await trigger()).toMatchObject({ state: 'Done', hold, prunedReports: 0 });
  expect(reports()).toHaveLength(2);
  expect(events('default')).toEqual(['finished', 'shrank', 'finished']);
  expect(webhook.calls.find(({ event }) => event === 'shrank')).toMatchObject({
    hold,
    text: expect.stringContaining(`stocktake report release ${folder}`),
  });
});

test.concurrent('an index that cannot be stored is a warning, and the report stands', async () => {
  const to = tempDir();
  mkdirSync(join(to, 'media', 'blocked'), { recursive: true });
  writeFileSync(join(to, 'media', 'blocked', '.folder-index'), 'a file, where a folder is needed');
  const job = await startJob(inventory, 'media', configurationOf('blocked', to));
  const ended = await endOf(temporal.client, inventory, job);
  expect(ended).toMatchObject({ state: 'Done', warning: expect.stringContaining('no folder index') });
  expect((await readReport(ended.manifest)).keys).toHaveLength(3000);
  expect(events('blocked')).toEqual(['warning']);
});

test('a job that is cancelled while it indexes is Done, and says what it lacks', async () => {
  const indexing = gate.hold(/\/index-/);
  const handle = await startWithParts('cancelled');
  await indexing;
  await inventory.jobs.cancel(handle.workflowId);
  const { manifest, warning } = await handle.result();
  expect(warning).toContain('no folder index yet. The job was cancelled.');
  expect((await readReport(manifest)).keys).toHaveLength(3000);
});

test('the index is made in parts, survives a kill, and equals a sum over the rows', async () => {
  const indexing = gate.hold(/\/index-/);
  const handle = await startWithParts('killed');
  await indexing;
  await eventually(
    async () =>
      expect(await inventory.jobs.show(handle.workflowId)).toMatchObject({ state: 'Index', objects: 3000 }),
    1000,
  );
  worker.child.kill('SIGKILL');
  await worker.child;
  gate.open();
  await startWorker();

  const { manifest, warning } = await handle.result();
  expect(warning).toBeUndefined();
  const parts = (await temporal.activities(handle.workflowId)).filter(({ name }) => name === 'indexFiles');
  expect(parts).toHaveLength(3);
  expect(Math.max(...parts.map(({ attempt }) => attempt))).toBeGreaterThan(1);
  expect(await staged()).toEqual([]);

  const expected = new Map();
  const report = await readReport(manifest);
  for (const { Key, Size } of report.rows) {
    const name = Key.slice(0, Key.indexOf('/') + 1);
    expected.set(name, (expected.get(name) ?? 0) + Number(Size));
  }
  // With its data files spoiled, only the index can answer.
  for (const { key } of report.manifest.files) writeFileSync(join(destination, key), '');
  const { byPrefix } = await (await openReport(manifest)).summarize({ top: 10_000 });
  expect(new Map(byPrefix.map(({ name, bytes }) => [name, bytes]))).toEqual(expected);
});

test('the hold outlasts that restart and an ordinary report, and shows until it is released', async () => {
  const [held] = reports();
  const third = await trigger();
  expect(third).toMatchObject({ hold: { before: { report: held } } });
  // On a busy machine a local attempt may prune and yet run out of time. Its repeat then finds nothing to count.
  const mayBeRepeated = (await temporal.events(third.job)).some(
    (event) =>
      event.workflowTaskTimedOutEventAttributes ||
      event.workflowTaskFailedEventAttributes ||
      event.markerRecordedEventAttributes?.failure,
  );
  expect(mayBeRepeated ? [0, 1] : [1]).toContain(third.prunedReports);
  expect(reports()).toEqual([held, third.manifest.split('/').at(-2)]);
  expect(events('default').slice(3)).toEqual(['finished']);
  expect(await run('jobs show --bucket shrinking')).toContain(`stocktake report release ${folder}`);

  const labels = '{bucket="shrinking",id="default"}';
  const metricsHave = (...lines: string[]) =>
    eventually(async () =>
      expect((await worker.metrics()).split('\n')).toEqual(expect.arrayContaining(lines)),
    );
  await metricsHave(
    `stocktake_report_objects${labels} 49`,
    `stocktake_report_object_bytes${labels} ${third.objectBytes}`,
    `stocktake_reports_held${labels} 1`,
  );
  await releaseReports(folder);
  await metricsHave(`stocktake_reports_held${labels} 0`);
});
