import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openReporting } from '../../src/client/reporting.js';
import * as schemas from '../../src/server/routes/inventory-schemas.js';
import { putConfiguration, triggerConfiguration } from '../../src/temporal/configurations.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { throttleJob } from '../../src/temporal/steering.js';
import { createCountersEnv, startWorker } from '../counters/support.js';
import { launchBrowser } from '../support/browser.js';
import { PATIENCE_MS } from '../support/eventually.js';
import { tempDir } from '../support/index.js';
import { addFilledBucket, createShardedStore, sql } from '../support/sharded-store.js';
import { ask, bearer, postEvents, serve, TOKENS } from './support.js';

const MARKUP = '<img src=x onerror=alert(1)> & "co"/?#';
const TEMPORAL_UI = 'https://temporal.example';

let env, store, worker, server, browser, temporal;

beforeAll(async () => {
  store = await createShardedStore(1);
  await addFilledBucket(store, 'photos', 20_000, 4);
  await sql(store.shardUrls[0], "UPDATE s3db.objects SET key = replace(key, 'backups/', $1)", [
    `${MARKUP.replace('/', '')}/`,
  ]);
  env = {
    ...(await createCountersEnv()),
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_STAGING: tempDir(),
  };
  [worker, server, browser] = await Promise.all([
    startWorker(env, []),
    serve(env, { ...TOKENS, temporalUi: TEMPORAL_UI }),
    launchBrowser(),
  ]);
  temporal = await connectTemporal();
});
afterAll(() =>
  Promise.all([browser?.close(), server?.close(), worker?.stop(), temporal?.connection.close()]),
);

/** The test fails if the page throws, breaks its own security policy, opens a dialog or asks another host. */
async function open(path: string, options = {}): Promise<Page> {
  const httpCredentials = { username: 'anyone', password: TOKENS.readToken };
  const page = await browser.newPage({ httpCredentials, timezoneId: 'Europe/Berlin', ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', () => faults.push('a dialog'));
  page.on(
    'console',
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(server.url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(server.url + path);
  return page;
}

const card = (page: Page, name: string) => page.getByRole('region', { name });
const figure = (page: Page, name: string) => page.locator(`dt:text-is("${name}") + dd`);
const names = (page: Page, name: string) => card(page, name).locator('.name').allTextContents();
const fitsItsWidth = (page: Page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
const shows = (read: () => Promise<unknown>) => expect.poll(read, { timeout: PATIENCE_MS, interval: 200 });

test('counters: from empty to live, then by keyboard to a watched user, with names as text', async () => {
  const reporting = await openReporting();
  await reporting.watchlist.add({ users: [MARKUP] }).finally(reporting.close);
  const page = await open('/?since=1h');
  await page.getByText(`curl ${server.url}/v1/events`).waitFor();

  await postEvents(server.url, [
    { user: 'ann', action: 'login', count: 1200 },
    { user: MARKUP, action: MARKUP, count: 30, detail: '<script>alert(2)</script>' },
    { user: 'x'.repeat(1000), action: 'y'.repeat(2000), count: 4 },
  ]);
  await shows(() => figure(page, 'Actions').textContent()).toBe('1,234');
  await shows(() => names(page, 'Top actions')).toEqual(['login', MARKUP, 'y'.repeat(2000)]);
  await page.setViewportSize({ width: 360, height: 700 });
  await shows(() => fitsItsWidth(page)).toBe(true);

  await page.getByRole('link', { name: 'ann', exact: true }).focus();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await card(page, 'Watched events').getByText('<script>alert(2)</script>').waitFor();
  expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(MARKUP);
  expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual({
    user: MARKUP,
    since: '1h',
    tz: 'Europe/Berlin',
  });
  expect(await page.locator('main img, main script').count()).toBe(0);
  await shows(() => fitsItsWidth(page)).toBe(true);
});

test('the range and the time zone are in the URL, and periods without counts are there too', async () => {
  const time = (hour: number) => Date.UTC(2022, 10, 6, hour);
  await postEvents(
    server.url,
    Array.from({ length: 48 }, (_, hour) => ({ user: 'bob', action: 'tick', time: time(hour) })),
  );
  const page = await open('/?tz=Mars', { colorScheme: 'dark' });
  await page.getByRole('alert').getByText('There is no time zone "Mars"').waitFor();
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(13, 16, 23)');

  await page.locator('.menu summary').click();
  await page.getByLabel('From').fill('2022-11-01');
  await page.getByLabel('Until').fill('2022-11-11');
  await page.getByLabel('Time zone').selectOption('America/Chicago');
  await page.getByRole('button', { name: 'Apply' }).click();
  await page.getByText('Show as a table').press('Enter');
  // Clocks went back on the 6th. The newest day comes first.
  await shows(() => page.locator('td[data-name=tick]').allTextContents()).toEqual([
    '0',
    '0',
    '0',
    '18',
    '25',
    '5',
    '0',
    '0',
    '0',
    '0',
  ]);
  expect(page.url()).toContain('since=2022-11-01&until=2022-11-11&tz=America%2FChicago');
});

test("inventory: from empty, through a job's progress, to what the bucket holds", async () => {
  const page = await open('/inventory');
  await card(page, 'Configurations').getByText('stocktake inventory schedule put').waitFor();
  await card(page, 'Jobs').getByText('stocktake inventory schedule trigger').waitFor();

  await putConfiguration(temporal, 'photos', {
    Id: 'daily',
    IsEnabled: true,
    IncludedObjectVersions: 'Current',
    Schedule: { Cron: '0 0 29 2 *' },
    OptionalFields: ['Size', 'StorageClass'],
    Destination: {
      S3BucketDestination: { Bucket: pathToFileURL(join(tempDir(), 'reports')).href, Format: 'CSV' },
    },
    RowsPerSecond: 100,
  });
  const { job } = await triggerConfiguration(temporal, 'photos', 'daily');
  await shows(() => card(page, 'Jobs').textContent()).toMatch(/Copy[\d,]+ of about/);
  expect(await page.getByRole('progressbar').count()).toBe(1);
  expect(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toContain(
    `${TEMPORAL_UI}/namespaces/${env.TEMPORAL_NAMESPACE}/workflows/${encodeURIComponent(job)}`,
  );
  await throttleJob(temporal, job, null);
  await card(page, 'Jobs').getByText('20,000 objects in').waitFor();
  await page.reload();
  await card(page, 'Configurations').getByText('Done').waitFor();
  expect(
    await card(page, 'Configurations').locator('[data-name="Next run"] time').getAttribute('datetime'),
  ).toContain('-02-29');

  await page.getByRole('link', { name: 'photos' }).first().click();
  await shows(async () => (await names(page, 'Size by prefix')).sort()).toEqual([
    `${MARKUP.replace('/', '')}/`,
    'logs/',
    'photos/',
  ]);
  expect(await figure(page, 'Objects').textContent()).toBe('20,000');
  expect(await names(page, 'Size by storage class')).toEqual(['STANDARD', 'STANDARD_IA']);
  await page.setViewportSize({ width: 360, height: 700 });
  await shows(() => fitsItsWidth(page)).toBe(true);
  await page.getByRole('link', { name: 'logs/' }).click();
  await shows(async () => (await names(page, 'Size by prefix')).sort()).toEqual([
    '2023/',
    '2024/',
    '2025/',
    '2026/',
  ]);

  // The answers have the shapes that the OpenAPI document promises, and the source's own figures.
  const read = (path: string) => ask(`${server.url}/v1/${path}`, { headers: bearer(TOKENS.readToken) });
  const [stored] = await sql(
    store.shardUrls[0],
    'SELECT count(*)::int AS objects, sum(size)::float8 AS bytes FROM s3db.objects',
  );
  expect(schemas.reportList.parse((await read('reports?bucket=photos&id=daily')).json)).toMatchObject([
    stored,
  ]);
  expect(
    schemas.reportSummary.parse((await read('reports/summary?bucket=photos&id=daily')).json),
  ).toMatchObject(stored);
  expect(schemas.jobDetails.parse((await read(`job?job=${job}`)).json).state).toBe('Done');
  expect(schemas.configurationPage.parse((await read('configurations')).json).total).toBe(1);
  for (const path of ['job?job=absent', 'reports?bucket=absent']) expect((await read(path)).status).toBe(404);
});
