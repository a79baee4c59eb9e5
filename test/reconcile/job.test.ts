// The workflow, through the built command and through a schedule, while an app writes and deletes files.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as aws from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { createClient, listReconciliations } from '../../src/client/library.js';
import { ask, serve } from '../server/support.js';
import { plantFaults, startWriters } from '../support/app.js';
import { watchTemporal } from '../support/history.js';
import {
  createBucket,
  createNamespace,
  eventually,
  reservePort,
  s3Env,
  stocktake,
  tempDir,
} from '../support/index.js';
import { filesUnder } from '../support/read-report.js';
import { startS3Gate } from '../support/s3-gate.js';
import { allThatTemporalKeeps, configurationOf, endOf, startWebhook } from '../workers/service/support.js';
import { createApp, keysOf } from './support.js';

/** Staging is behind a gate, where each step can be held. */
async function setUp(onTestFinished) {
  const [app, namespace, staging, gate] = await Promise.all([
    createApp(),
    createNamespace(),
    createBucket(),
    startS3Gate(),
  ]);
  const faults = await plantFaults(app);
  const config = join(tempDir(), 'stocktake.yaml');
  writeFileSync(config, JSON.stringify({ sources: { app: app.source } }));
  const env = {
    ...namespace,
    ...s3Env(),
    STOCKTAKE_CONFIG: config,
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_STAGING: `s3://${staging}`,
    STOCKTAKE_STAGING_ENDPOINT: gate.endpoint,
  };
  const writers = startWriters(app);
  onTestFinished(() => writers.stop().then(gate.close));
  async function expectPlanted(result) {
    expect(await writers.stop()).toBeGreaterThan(4);
    const listed = Object.entries(await keysOf(result));
    const ofPromptWriters = listed.map(([list, keys]) => [
      list,
      keys.filter((key) => !writers.slow.has(key)),
    ]);
    expect(Object.fromEntries(ofPromptWriters)).toEqual(faults);
  }
  const staged = async () => (await filesUnder(`s3://${staging}`)).filter((key) => !key.includes('/marks/'));
  return { app, namespace, env, gate, expectPlanted, staged };
}

test.concurrent('the command resumes after a kill in each step, and lists exactly the planted faults', async ({
  onTestFinished,
}) => {
  const { app, env, gate, expectPlanted, staged } = await setUp(onTestFinished);
  const to = tempDir();
  const args = [
    'reconcile',
    '--source',
    'app',
    '--with',
    app.with,
    '--grace',
    '0s',
    '--to',
    to,
    '--exit-code',
  ];
  const run = () => stocktake(args, { env: { ...env, STOCKTAKE_HEARTBEAT_SECONDS: '4' } });
  const steps = {
    list: () => gate.hold(/-objects\/.*group-/),
    read: () => gate.hold(/-rows\/.*group-/),
    join: () => gate.hold(/candidates-/),
    ask: () => gate.hold(/answers-/),
    publish: () => gate.hold(/answers-.*\.missing/, 'GET'),
  };
  for (const [step, hold] of Object.entries(steps)) {
    const [held, command] = [hold(), run()];
    expect((await Promise.race([held, command]))?.stderr, step).toBeUndefined();
    command.kill('SIGKILL');
    await command;
    expect(await listReconciliations(`${to}/app/default`)).toEqual([]);
  }
  gate.open();
  const { exitCode, stdout, stderr } = await run();
  expect(stderr).toContain('Resuming the job');
  expect(exitCode).toBe(1);
  expect(stdout, stderr).toMatch(
    /^orphans +\d+ +\d+ B +\S+orphans\.jsonl$.*^missing:$.*rclone move --files-from-raw \S+orphans\.txt/ms,
  );
  const [result] = await listReconciliations(`${to}/app/default`);
  await expectPlanted(result);
  expect(await filesUnder(to)).toHaveLength(7);
  expect(await staged()).toEqual([]);
});

test.concurrent('a scheduled one is watched and steered like an inventory, but is none to the AWS API', async ({
  onTestFinished,
}) => {
  const { app, namespace, env, gate, expectPlanted, staged } = await setUp(onTestFinished);
  const [to, port, webhook, temporal] = [
    tempDir(),
    await reservePort(),
    await startWebhook(),
    await watchTemporal(namespace),
  ];
  const worker = stocktake(['worker', '--port', `${port}`], {
    env: { ...env, STOCKTAKE_WEBHOOK_URL: webhook.url },
  });
  const client = createClient({
    temporal: { address: namespace.TEMPORAL_ADDRESS, namespace: namespace.TEMPORAL_NAMESPACE },
  });
  const credentials = { accessKeyId: 'operator', secretAccessKey: 'operator-secret' };
  const server = await serve(namespace, { ...credentials, source: 'app', sources: { app: app.source } });
  onTestFinished(() =>
    Promise.all([worker.kill('SIGKILL'), webhook.close(), client.close(), temporal.close(), server.close()]),
  );
  async function run(words: string) {
    const { exitCode, stdout, stderr } = await stocktake(words.split(' '), { env });
    expect(exitCode, stderr).toBe(0);
    return stdout;
  }

  await run(
    `inventory schedule put --bucket app --source app --with ${app.with} --grace 0s --to ${to} --disabled`,
  );
  const ended = JSON.parse(await run('inventory schedule trigger --bucket app --wait --json'));
  await expectPlanted(ended.reconciled);
  const orphans = ended.reconciled.orphans.objects;
  expect(webhook.calls).toMatchObject([
    { event: 'faults', text: expect.stringContaining(`${orphans} orphans`), reconciled: ended.reconciled },
  ]);
  await eventually(async () => expect(await client.jobs.list({ state: 'Done' })).toHaveLength(1), 1000);
  expect(await run('jobs list --bucket app')).toMatch(
    /^job .*\nreconcile\/app\/default\/\w+ +Done, \d+ orphans[^\n]*$/,
  );
  const metrics = async () => (await ask(`http://127.0.0.1:${port}/metrics`)).text;
  await eventually(async () => expect(await metrics()).toContain('kind="orphans"'), 1000);
  expect(await metrics()).toContain(
    `stocktake_reconcile_objects{bucket="app",id="default",kind="orphans"} ${orphans}`,
  );

  const api = new aws.S3Client({ endpoint: server.url, credentials, forcePathStyle: true, maxAttempts: 1 });
  const named = { Bucket: 'app', Id: 'default' };
  expect(
    (await api.send(new aws.ListBucketInventoryConfigurationsCommand(named))).InventoryConfigurationList,
  ).toBeUndefined();
  for (const Command of [
    aws.GetBucketInventoryConfigurationCommand,
    aws.DeleteBucketInventoryConfigurationCommand,
  ])
    await expect(api.send(new Command(named))).rejects.toMatchObject({ name: 'NoSuchConfiguration' });
  const replacing = { ...named, InventoryConfiguration: configurationOf('default', 'reports') };
  await expect(api.send(new aws.PutBucketInventoryConfigurationCommand(replacing))).rejects.toThrow(
    'taken by a reconciliation',
  );

  // A second run is paused while it reads the rows, and again while it asks, and is then cancelled.
  const { jobs, configurations } = client;
  const reading = gate.hold(/-rows\/.*group-/);
  await eventually(
    async () => expect((await configurations.trigger('app', 'default')).started).toBe(true),
    1000,
  );
  await reading;
  await jobs.pause(ended.job);
  const progressOf = (id: string) => temporal.client.workflow.getHandle(id).query('progress');
  const { child } = await progressOf(ended.job);
  await eventually(async () => expect(await progressOf(child)).toMatchObject({ paused: true }), 1000);
  await eventually(
    async () => expect(await jobs.show(ended.job)).toMatchObject({ state: 'Read', paused: true }),
    1000,
  );
  gate.release();
  const asking = gate.hold(/answers-.*\./);
  await jobs.resume(ended.job);
  await asking;
  await jobs.pause(ended.job);
  const handle = temporal.client.workflow.getHandle(ended.job);
  await eventually(async () => expect((await handle.describe()).raw.pendingActivities).toEqual([]), 1000);
  await jobs.cancel(ended.job);
  expect(await endOf(temporal.client, client, ended.job)).toMatchObject({ state: 'Cancelled' });
  expect(await staged()).toEqual([]);
  expect(await filesUnder(to)).toHaveLength(7);
  const kept = await allThatTemporalKeeps(temporal.client);
  for (const secret of [new URL(app.url).password, env.AWS_SECRET_ACCESS_KEY])
    expect(kept).not.toContain(secret);
});
