import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Locator, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY } from '../../src/base/zones.js';
import { buildJob, jobId } from '../../src/inventory/job/build.js';
import { checkForLoss } from '../../src/reports/prune/hold.js';
import { pruneReports } from '../../src/reports/prune/prune.js';
import { recordReads } from '../../src/reports/reads/record.js';
import { openReport } from '../../src/reports/report.js';
import { configurationPage, jobDetails, schedulePage } from '../../src/server/routes/inventory-schemas.js';
import * as schemas from '../../src/server/routes/report-schemas.js';
import { openStorage } from '../../src/storage/open.js';
import { putConfiguration, triggerConfiguration } from '../../src/temporal/configurations.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { throttleJob } from '../../src/temporal/steering.js';
import { INVENTORY_WORKFLOW, newProgress } from '../../src/workflows/job/protocol.js';
import { startWorker } from '../counters/support.js';
import { launchBrowser } from '../support/browser.js';
import { type ReportRow, writeReport } from '../support/foreign-report.js';
import {
  createBucket,
  createNamespace,
  s3Env,
  setBucketQuota,
  stocktake,
  tempDir,
} from '../support/index.js';
import { addFilledBucket, createShardedStore, sql } from '../support/sharded-store.js';
import {
  alerts,
  card,
  column,
  expectReadable,
  figure,
  figureNote,
  MARKUP,
  names,
  openPage,
  PHONE,
  shows,
  title,
} from './dashboard-support.js';
import { ask, bearer, serve, startLink, TOKENS } from './support.js';

const TEMPORAL_UI = 'https://temporal.example';
const GIB = 2 ** 30;

let env, store, worker, server, browser, temporal;

beforeAll(async () => {
  store = await createShardedStore(1);
  await addFilledBucket(store, 'photos', 20_000, 4);
  await sql(
    store.shardUrls[0],
    "UPDATE s3db.objects SET is_latest = false, version_id = 'old' WHERE key LIKE 'logs/2023/%'",
  );
  const config = join(tempDir(), 'stocktake.yaml');
  writeFileSync(config, JSON.stringify({ sources: { minio: { url: 's3://' } } }));
  env = {
    ...(await createNamespace()),
    ...s3Env(),
    STOCKTAKE_CONFIG: config,
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_STAGING: tempDir(),
  };
  [worker, server, browser] = await Promise.all([
    startWorker(env, ['--role', 'workflow,copy,transfer']),
    serve(env, { ...TOKENS, temporalUi: TEMPORAL_UI }),
    launchBrowser(),
  ]);
  temporal = await connectTemporal();
});
afterAll(() =>
  Promise.all([browser?.close(), server?.close(), worker?.stop(), temporal?.connection.close()]),
);

const open = (path: string, options = {}) => openPage(browser, server.url + path, options);
const folders = (page: Page) => names(page, 'Folders');

/** Asks again for as long as the server says that it is still reading a report. */
async function read(path: string) {
  const answer = await ask(`${server.url}/v1/${path}`, { headers: bearer(TOKENS.readToken) });
  return answer.status === 202 ? read(path) : answer;
}

/** `to` is an S3 bucket's name or a directory. */
function configure(bucket: string, Id: string, to: string, more = {}) {
  const Bucket = to.startsWith('/') ? pathToFileURL(to).href : `arn:aws:s3:::${to}`;
  return putConfiguration(temporal, bucket, {
    Id,
    IsEnabled: true,
    IncludedObjectVersions: 'Current',
    Schedule: { Cron: '0 0 29 2 * 2096' },
    OptionalFields: ['Size', 'StorageClass'],
    Destination: { S3BucketDestination: { Bucket, Format: 'CSV' } },
    ...more,
  });
}

/** A stand-in for a run that has ended: a workflow with its memo, which no worker ever took. */
async function rememberRun(bucket: string, id: string, url: string, outcome: object): Promise<void> {
  const job = buildJob({ source: 'test', bucket, id, destination: { url } });
  const memo = { job, progress: { ...newProgress(job, Date.now()), endedAt: Date.now(), ...outcome } };
  const run = await temporal.workflow.start(INVENTORY_WORKFLOW, {
    workflowId: jobId(job),
    taskQueue: 'nobody',
    memo,
  });
  await run.terminate();
}

/** A configuration whose reports, made up here, are a day apart from the 1st of March 2026. */
async function withReports(bucket: string, days: ReportRow[][]) {
  const destination = tempDir();
  const dir = join(destination, bucket, 'daily');
  const reports = days.map((rows, day) => {
    const details = { objectBytes: rows.reduce((sum, { size }) => sum + size, 0) };
    return writeReport([rows], { dir, bucket, time: `2026-03-0${day + 1}T00:00Z`, details });
  });
  await configure(bucket, 'daily', destination);
  return { destination, dir, reports };
}

async function download(page: Page, link: Locator): Promise<[name: string, text: string]> {
  const [file] = await Promise.all([page.waitForEvent('download'), link.click()]);
  return [file.suggestedFilename(), readFileSync(await file.path(), 'utf8')];
}

test("from an empty install, through a job's progress, to a filtered report of all versions in S3", async () => {
  const page = await open('/reconciliations');
  await card(page, 'Jobs').getByText('stocktake reconcile').waitFor();
  await page.getByRole('link', { name: 'Inventory' }).click();
  await card(page, 'Configurations').getByText('stocktake inventory schedule put').waitFor();
  await card(page, 'Jobs').getByText('stocktake inventory schedule trigger').waitFor();

  const [reports, full] = await Promise.all([createBucket(), createBucket()]);
  await setBucketQuota(full, 1000);
  await configure('photos', 'full', full);
  await configure('photos', 'logs', reports, {
    IncludedObjectVersions: 'All',
    Filter: { Prefix: 'logs/' },
    RowsPerSecond: 100,
  });
  await triggerConfiguration(temporal, 'photos', 'full');
  const { job } = await triggerConfiguration(temporal, 'photos', 'logs');
  const row = card(page, 'Jobs').getByRole('row').filter({ hasText: 'Only logs/' });
  await shows(() => row.textContent()).toMatch(/Copy[\d,]+ of about/);
  expect(await row.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toContain(
    `${TEMPORAL_UI}/namespaces/${env.TEMPORAL_NAMESPACE}/workflows/${encodeURIComponent(job)}`,
  );
  await throttleJob(temporal, job, null);
  await shows(async () => (await column(page, 'Jobs', 'State')).sort()).toEqual(['Done', 'Over quota']);
  await page.reload();
  await shows(() => column(page, 'Configurations', 'State')).toEqual(['Over quota', 'Done']);
  expect(await column(page, 'Configurations', 'Size')).toEqual(['', expect.stringMatching(/iBOnly logs\/$/)]);
  expect(await column(page, 'Configurations', 'Next run')).toEqual(
    Array(2).fill(expect.stringMatching(/29 Feb 2096, 01:00:00 GMT\+1/)),
  );
  await expectReadable(page);

  const [stored] = await sql(
    store.shardUrls[0],
    "SELECT count(*)::int AS objects, sum(size)::float8 AS bytes FROM s3db.objects WHERE key LIKE 'logs/%'",
  );
  await card(page, 'Configurations').getByRole('link').last().click();
  await page.getByText('Only keys that begin with logs/').waitFor();
  await shows(() => names(page, 'By version')).toEqual(['Current versions', 'Old versions']);
  expect(await figure(page, 'Objects')).toBe(stored.objects.toLocaleString('en'));
  expect(await figureNote(page, 'Objects')).toContain('old versions');
  expect(await names(page, 'By storage class')).toEqual(['STANDARD', 'STANDARD_IA']);
  await shows(() => column(page, 'Jobs', 'Destination')).toEqual([`s3://${reports}`]);

  // The answers have the shapes that the OpenAPI document promises, and the source's own figures.
  const of = (path: string) => read(`${path}?bucket=photos&id=logs`).then(({ json }) => json);
  expect(schemas.reportSummary.parse(await of('reports/summary'))).toMatchObject(stored);
  expect(schemas.reportList.parse(await of('reports'))).toMatchObject([stored]);
  expect(schemas.folderPage.parse(await of('reports/folders'))).toMatchObject(stored);
  expect(schemas.history.parse(await of('reports/history')).points).toMatchObject([stored]);
  expect(schemas.destination.parse(await of('destination')).folder).toBe(`s3://${reports}/photos/logs`);
  expect(jobDetails.parse((await read(`job?job=${job}`)).json).state).toBe('Done');
  expect(configurationPage.parse((await read('configurations')).json).total).toBe(2);
  expect(schedulePage.parse((await read('schedules')).json).total).toBe(2);
  for (const path of ['job?job=absent', 'reports?bucket=absent']) expect((await read(path)).status).toBe(404);
  expect((await read('reports?bucket=a&id=a%20b')).json.error).toContain('An id has 1 to 64 letters');
});

test('a job opens its own report, also at another destination or when there is a newer one', async () => {
  const { destination, reports } = await withReports('twice', [
    [{ key: 'old', size: 1 }],
    [
      { key: 'a', size: 1 },
      { key: 'b', size: 1 },
    ],
  ]);
  await rememberRun('twice', 'daily', destination, {
    state: 'Done',
    result: { objects: 1, files: 1, manifest: reports[0].manifest },
  });
  const [source, elsewhere] = [await createBucket(), tempDir()];
  const objects = await openStorage({ url: `s3://${source}` });
  for (const key of 'abc') await objects.put(key, Buffer.from(key));
  await configure(source, 'daily', destination);
  const { stderr, exitCode } = await stocktake(
    ['inventory', 'run', '--source', `s3://${source}`, '--id', 'daily', '--to', elsewhere],
    { env },
  );
  expect(exitCode, stderr).toBe(0);

  const page = await open('/inventory');
  await card(page, 'Jobs').getByRole('link', { name: source }).click();
  await shows(() => figure(page, 'Objects')).toBe('3');
  await page.getByText(`${elsewhere} · Run by hand`).waitFor();
  await page.goBack();
  await card(page, 'Jobs').getByRole('link', { name: 'twice' }).click();
  await shows(() => figure(page, 'Objects')).toBe('1');

  // No destination is read but those that Temporal names.
  const foreign = tempDir();
  writeReport([[{ key: 'secret' }]], { dir: join(foreign, 'twice', 'daily') });
  expect((await read(`reports?bucket=twice&id=daily&destination=${foreign}`)).status).toBe(404);
});

test('a page says when the store of its reports is down', async () => {
  const { address } = await startLink();
  await configure('away', 'daily', 'reports', { DestinationEndpoint: `http://${address}` });
  const page = await open('/inventory?bucket=away&id=daily');
  await shows(() => alerts(page)).toContain('s3://reports/away/daily');
  expect(await page.locator('main').textContent()).not.toContain('No report yet');
  await expectReadable(page);
});

test('jobs come in pages, and a failure can be found among them', async () => {
  const url = tempDir();
  await rememberRun('busy', 'often', url, { state: 'Failed', error: 'The source is gone.' });
  for (let run = 0; run < 24; run++)
    await rememberRun('busy', 'often', url, { state: 'Done', objects: 1, files: 1 });
  await rememberRun('busy', 'other', url, { state: 'Failed' });
  const page = await open('/inventory?bucket=busy&id=often');
  await card(page, 'Jobs').getByText('1–20').waitFor();
  await shows(() => column(page, 'Jobs', 'Progress')).toEqual(Array(20).fill('1 object in 1 file'));
  await page.getByRole('link', { name: 'Next' }).click();
  await card(page, 'Jobs').getByText('21–25 of 25').waitFor();
  await page.getByLabel('State').selectOption({ label: 'Failed' });
  await shows(() => column(page, 'Jobs', 'Progress')).toEqual(['The source is gone.']);

  await page.goto(`${server.url}/inventory?offset=45`);
  await card(page, 'Configurations').getByText('The list ends before this page.').waitFor();
});

test('every folder can be reached, sorted, compared and billed, and shows its own totals', async () => {
  const tenant = (n: number) => `tenants/a customer with a long name, no. ${String(n).padStart(2, '0')}/`;
  const first = [
    ...Array.from({ length: 30 }, (_, n) => ({ key: `${tenant(n)}docs/file`, size: (30 - n) * GIB })),
    { key: `${MARKUP}/big`, size: 2330 * GIB, storageClass: 'GLACIER' },
    { key: '=readme', size: GIB },
  ];
  const { dir } = await withReports('shared', [
    first,
    [...first, { key: `${tenant(29)}new`, size: 2 * GIB }],
  ]);
  await pruneReports({ url: dir }, { keep: 1 });

  const page = await open('/inventory?bucket=shared&id=daily&tz=UTC', { viewport: PHONE, hasTouch: true });
  await shows(() => folders(page)).toEqual([`${MARKUP}/`, 'tenants/', 'Objects in no subfolder']);
  await shows(() => figure(page, 'Growth')).toBe('+2 GiB');
  expect([await figure(page, 'Size'), await figure(page, 'Cost a month')]).toEqual(['2.73 TiB', '64.35']);
  await shows(async () => (await names(page, 'Largest folders')).slice(2, 4)).toEqual([
    tenant(0),
    `${tenant(0)}docs/`,
  ]);

  await card(page, 'Folders').getByRole('link', { name: 'tenants/' }).tap();
  await shows(() => figure(page, 'Size')).toBe('467 GiB');
  expect([await title(page), await figure(page, 'Objects')]).toEqual(['tenants/', '31']);
  await shows(() => page.locator('.figures .value').first().boundingBox()).toSatisfy(
    ({ y, height }) => y > 0 && y + height < PHONE.height,
  );
  await card(page, 'Folders').getByRole('link', { name: 'Next' }).click();
  await card(page, 'Folders').getByText('26–30 of 30').waitFor();

  await page.getByLabel('Compare with').selectOption({ label: '1 Mar 2026, 00:00:00 UTC (pruned)' });
  await page.getByRole('link', { name: 'Change' }).click();
  await shows(async () => (await column(page, 'Folders', 'Change')).slice(0, 2)).toEqual([
    '+2 GiB',
    'No change',
  ]);
  expect(`tenants/${(await folders(page))[0]}`).toBe(tenant(29));

  await page.getByRole('button', { name: 'Prices' }).click();
  await page.getByLabel('What a GiB costs').fill('0,5');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').getByText('Give a number').waitFor();
  await page.getByLabel('What a GiB costs').fill('0.5 GLACIER=0.001');
  await page.keyboard.press('Enter');
  await shows(() => figure(page, 'Cost a month')).toBe('233.50');
  await page.getByLabel('Month', { exact: true }).selectOption({ label: 'April 2026' });
  const [name, csv] = await download(page, page.getByRole('link', { name: 'Download as CSV' }));
  expect([name, ...csv.split('\n', 2), csv.trim().split('\n').length]).toEqual([
    'bill-2026-04.csv',
    'prefix,gibMonths,cost',
    `"${tenant(0)}",30,15`,
    31,
  ]);
  await expectReadable(page);
  const early = await read('reports/bill.csv?bucket=shared&id=daily&month=2026-02');
  expect(early.headers['content-disposition']).toContain('bill-2026-02-partial.csv');

  await page.getByLabel('Report', { exact: true }).selectOption({ index: 1 });
  await page.getByText('This report is pruned').waitFor();
  expect(await figure(page, 'Size')).toBe('465 GiB');
  await shows(() => alerts(page)).toBe('');
});

test('a bucket that shrank says so, and its folders show what is cold', async () => {
  const old = (key: string, size: number) => ({ key, size, time: '2025-01-01T00:00:00Z' });
  const kept = [old('site/logo.png', GIB), old('site/banner.png', GIB), old('archive/2024.tar', 2 * GIB)];
  const { dir, reports } = await withReports('shrunk', [[...kept, old('lost/film.mov', 12 * GIB)], kept]);
  await checkForLoss(await openStorage({ url: dir }), 50);
  const log = join(tempDir(), 'access.log');
  const hours = Array.from(
    { length: 40 * 24 },
    (_, hour) => new Date(Date.UTC(2026, 2, 2) - (hour * DAY) / 24),
  );
  const stamp = (time: Date) =>
    time.toUTCString().replace(/^\w+, (\d+) (\w+) (\d+) (\S+) GMT$/, '$1/$2/$3:$4 +0000');
  writeFileSync(
    log,
    hours
      .reverse()
      .map((time) => `10.0.0.1 - - [${stamp(time)}] "GET /site/logo.png HTTP/1.1" 200 1\n`)
      .join(''),
  );
  await recordReads(await openReport({ url: reports[1].folder }), [log]);

  const page = await open('/inventory?bucket=shrunk&id=daily');
  await shows(() => alerts(page)).toContain('from 4 objects (16 GiB) to 3 objects (4 GiB)');
  expect(await alerts(page)).toContain(`stocktake report release ${dir}`);
  await card(page, 'Cold objects').getByText('The logs leave a hole').waitFor();
  await page.getByLabel('Unused for').selectOption({ label: '30 days' });
  await shows(() => figure(page, 'Cold')).toBe('75.0%');
  await page.getByRole('link', { name: 'See which folders lost most' }).click();
  await shows(async () => [(await folders(page))[0], (await column(page, 'Folders', 'Change'))[0]]).toEqual([
    'lost/',
    '−12 GiB',
  ]);
  await expectReadable(page);
  await card(page, 'Cold objects').getByRole('link', { name: 'site/' }).click();
  await shows(() => figure(page, 'Cold')).toBe('50.0%');
});

test('a reconciliation shows its totals over time, examples and lists, and serves nothing else', async () => {
  const [rows, objects, destination] = [await createBucket(), await createBucket(), tempDir()];
  const put = async (bucket: string, keys: string[], body = 'x') => {
    const storage = await openStorage({ url: `s3://${bucket}` });
    for (const key of keys) await storage.put(key, Buffer.from(body));
  };
  await put(rows, ['a', 'b', 'c', 'resized', 'gone']);
  await put(objects, ['a', 'b', 'c', MARKUP]);
  await put(objects, ['resized'], 'longer');
  await configure(rows, 'check', destination, {
    Source: 'minio',
    OptionalFields: undefined,
    Reconcile: { With: `s3://${objects}`, Grace: '0s' },
  });
  await triggerConfiguration(temporal, rows, 'check');

  const page = await open('/reconciliations');
  await shows(() => column(page, 'Jobs', 'Progress')).toEqual([
    expect.stringContaining('1 orphan, 1 missing, 1 mismatched'),
  ]);
  const query = `bucket=${rows}&id=check`;
  const [latest] = schemas.reconciliationList.parse((await read(`reconciliations?${query}`)).json);
  // The earlier run is a stand-in: the same summary, a day older, with no orphans and a warning.
  const runs = await openStorage({ url: join(destination, rows, 'check', 'reconciled') });
  const [summary, run] = [
    JSON.parse(`${await runs.get(`${latest.run}/summary.json`)}`),
    '2026-03-01T00-00-00Z-00000000',
  ];
  const earlier = {
    ...summary,
    run,
    startedAt: '2026-03-01T00:00:00.000Z',
    orphans: { ...summary.orphans, objects: 0 },
    warning: `Use none of these lists: ${MARKUP}`,
  };
  await runs.put(`${run}/summary.json`, Buffer.from(JSON.stringify(earlier)));
  await page.reload();
  await shows(() => column(page, 'Configurations', 'With')).toEqual([expect.stringContaining(objects)]);
  await expectReadable(page);

  await card(page, 'Jobs').getByRole('link', { name: rows }).click();
  await shows(() => card(page, 'Orphans').getByRole('listitem').allTextContents()).toEqual([MARKUP]);
  expect(await figure(page, 'Matched')).toBe('3');
  await page.getByText('Show as a table').click();
  await shows(() => column(page, 'Over time', 'Orphans')).toEqual(['1', '0']);
  expect(await download(page, page.getByRole('link', { name: 'rclone' }))).toEqual([
    `${latest.run}-orphans.txt`,
    `${MARKUP}\n`,
  ]);
  const [, missing] = await download(page, card(page, 'Missing').getByRole('link'));
  expect(JSON.parse(missing).key).toBe('gone');
  await page.getByLabel('Run', { exact: true }).selectOption({ index: 1 });
  await shows(() => alerts(page)).toContain(earlier.warning);
  await expectReadable(page);

  await runs.put('2026-03-02T00-00-00Z-00000000/orphans.txt', Buffer.from('half a list'));
  for (const asked of [
    'run=2026-03-02T00-00-00Z-00000000&list=rclone',
    `run=../reconciled/${latest.run}&list=rclone`,
  ])
    expect((await read(`reconciliations/list?${query}&${asked}`)).status).toBe(404);
  expect((await read(`reconciliations/list?${query}&run=${latest.run}&list=summary`)).status).toBe(400);
});
