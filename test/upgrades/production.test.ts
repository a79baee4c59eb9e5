// The steps of docs/production.md. Their commands are taken from the page.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { codeBlocks } from '../support/docs.js';
import { createDatabase, createNamespace, eventually, PROJECT } from '../support/index.js';
import { filesUnder, readReport } from '../support/read-report.js';
import { sql } from '../support/sharded-store.js';
import { buildRelease, createInstallation } from './installation.js';

const RELEASE_0_1_0 = 'ad97a97d008ce7f962042e5e281bbad214a8c7a0';
/** Enabled, and never due during a test. */
const PUT = "stocktake inventory schedule put --bucket media --to reports --cron '0 0 0 1 1 * 2099'";
const TRIGGER = 'stocktake inventory schedule trigger --bucket media --wait --json';
const steps = (heading) => codeBlocks('production.md', heading);

test.concurrent('a job, a schedule and counts that 0.1.0 began are finished by this release', async (context) => {
  const [old, installation] = await Promise.all([buildRelease(RELEASE_0_1_0), createInstallation(context)]);
  const { shell, store, keys, cwd, log } = installation;
  const [backUp, check] = steps('Upgrading with jobs running');
  // A chunk that is moving holds the job up half way.
  const markMoving = (moving) =>
    sql(store.shardUrls[0], 'UPDATE s3db.chunks SET moving = $1 WHERE hash_from = 0', [moving]);
  const dataFiles = async () =>
    (await filesUnder(join(cwd, 'reports'))).filter((path) => path.endsWith('.csv.gz'));

  installation.install(old);
  const [oldWorker] = await Promise.all([installation.startWorker(), shell(PUT), markMoving(true)]);
  const oldApp = installation.connect(createRequire(`${old}/`)('./dist/client/index.js').createClient);
  const { job } = await oldApp.configurations.trigger('media', 'default');
  await log(oldApp, 'stored');
  await installation.expectCommitted();
  await eventually(async () => expect((await oldApp.jobs.show(job)).waitingFor).toBeTruthy(), 1000);
  await eventually(async () => expect(await dataFiles()).not.toEqual([]));
  const deliveredByOld = await dataFiles();
  await shell(backUp);
  await log(oldApp, 'just before the stop');
  await oldWorker.stop('SIGTERM');
  await log(oldApp, 'while no worker ran');
  await markMoving(false);

  installation.install(PROJECT);
  const { temporal } = await installation.startWorker();
  await log(oldApp, 'by an app of 0.1.0 afterwards');
  const app = installation.connect(createClient);
  const checked = await shell(check);
  expect(checked).toContain(job);
  expect(checked).toMatch(/^1 unchanged\./m);

  await temporal.workflow.getHandle(job).result();
  const begunByOld = await readReport((await app.jobs.show(job)).manifest);
  expect(begunByOld.keys).toEqual(keys);
  const files = begunByOld.manifest.files.map(({ key }) => key).sort();
  expect(files).toEqual(await dataFiles());
  expect(files).toEqual(expect.arrayContaining(deliveredByOld));

  // The schedule of 0.1.0 runs again, and comes out of export as it went in.
  await eventually(async () =>
    expect((await app.configurations.trigger('media', 'default')).started).toBe(true),
  );
  await eventually(async () =>
    expect(await app.jobs.usage()).toMatchObject([{ outcome: 'Done' }, { outcome: 'Done' }]),
  );
  expect((await readReport((await app.jobs.usage())[0].manifest)).keys).toEqual(keys);
  const [{ bucket, configuration }] = JSON.parse(readFileSync(join(cwd, 'schedules.json'), 'utf8'));
  expect(await app.configurations.export()).toEqual([{ bucket, configuration }]);

  // Once no intake runs, nothing can be counted a second time.
  await installation.expectCommitted();
  const intakes = (status) =>
    temporal.workflow.count(`WorkflowType = 'intake' AND ExecutionStatus ${status}`);
  await eventually(async () => expect((await intakes("!= 'Completed'")).count).toBe(0), 1000);
  await installation.expectCommitted();
});

test.concurrent('an installation that has lost both Temporal and its database is restored from its backup', async (context) => {
  const installation = await createInstallation(context);
  const { shell, env, keys, cwd, log } = installation;
  installation.install(PROJECT);
  const [lostWorker] = await Promise.all([installation.startWorker(), shell(`${PUT} --keep 1`)]);
  const lostApp = installation.connect(createClient);
  await lostApp.watchlist.add({ users: ['user7'] });
  await log(lostApp, 'before');
  const [first] = await Promise.all([shell(TRIGGER), installation.expectCommitted()]);
  await eventually(async () => expect(await lostApp.jobs.usage()).toHaveLength(1));
  const configurations = await eventually(async () => {
    const exported = await lostApp.configurations.export();
    expect(exported).toHaveLength(1);
    return exported;
  });
  await shell(steps('Backing up')[0]);

  await lostWorker.stop('SIGKILL');
  Object.assign(env, await createNamespace(), { STOCKTAKE_DATABASE_URL: await createDatabase() });
  await Promise.all([shell(steps('The reporting database')[0]), shell(steps('Temporal')[0])]);
  await installation.startWorker();

  const app = installation.connect(createClient);
  await log(app, 'after');
  const [second] = await Promise.all([shell(TRIGGER), installation.expectCommitted()]);
  await eventually(async () => expect(await app.configurations.export()).toEqual(configurations));
  expect((await app.events()).map(({ detail }) => detail).sort()).toEqual(['after by 7', 'before by 7']);
  const [pruned, kept] = [first, second].map((printed) => JSON.parse(printed).manifest);
  expect((await readReport(kept)).keys).toEqual(keys);
  await eventually(async () =>
    expect((await app.jobs.usage()).map(({ manifest }) => manifest)).toEqual([kept, pruned]),
  );
  expect(
    (await filesUnder(join(cwd, 'reports'))).filter((path) => path.endsWith('manifest.json')),
  ).toHaveLength(1);
});
