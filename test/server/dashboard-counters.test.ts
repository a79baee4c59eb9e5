import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openReporting } from '../../src/client/reporting.js';
import { createCountersEnv, startWorker } from '../counters/support.js';
import { launchBrowser } from '../support/browser.js';
import { createDatabase, createNamespace, reservePort } from '../support/index.js';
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
import { ask, bearer, postEvents, serve, startLink, TOKENS } from './support.js';

let env, worker, server, browser;

beforeAll(async () => {
  env = await createCountersEnv();
  [worker, server, browser] = await Promise.all([startWorker(env), serve(env, TOKENS), launchBrowser()]);
});
afterAll(() => Promise.all([browser?.close(), server?.close(), worker?.stop()]));

const open = (path: string, options = {}) => openPage(browser, server.url + path, options);
const range = (page) => Object.fromEntries(new URL(page.url()).searchParams);

async function watch(change): Promise<void> {
  const reporting = await openReporting();
  await reporting.watchlist.add(change).finally(reporting.close);
}

/** Another server, of which some settings differ. */
async function serveWith(changes: Record<string, string>, options = {}) {
  const other = await serve({ ...env, ...changes }, TOKENS, options);
  Object.assign(process.env, env);
  onTestFinished(() => other.close().catch(() => {}));
  return other;
}

test('from an empty install to live counts, and by keyboard to a watched user, with names as text', async () => {
  await watch({ users: [MARKUP, 'quiet'] });
  const page = await open('/?since=1h');
  await page.getByText(`curl ${server.url}/v1/events`).waitFor();

  const detail = `<script>alert(2)</script>\n  indented\n${'line\n'.repeat(2000)}`;
  const siblings = ['/files/2027/quarterly reports/a  b.pdf', '/files/2027/quarterly reports/a b.pdf'];
  await postEvents(server.url, [
    { user: 'ann', action: 'login', count: 1200 },
    { user: MARKUP, action: MARKUP, count: 30, detail },
    { user: 'x'.repeat(1000), action: `${'y'.repeat(2000)}end`, count: 4 },
    ...siblings.map((action, index) => ({ user: 'Anna', action, count: 2 - index })),
  ]);
  await shows(() => figure(page, 'Actions')).toBe('1,237');
  await shows(() => card(page, 'Top actions').locator('.name').allInnerTexts()).toEqual([
    'login',
    MARKUP,
    expect.stringMatching(/^y+…y+end$/),
    ...siblings,
  ]);
  await page.getByText('Live', { exact: true }).waitFor();
  expect(await page.locator('main').textContent()).not.toContain('slice');
  await expectReadable(page);

  await page.getByRole('link', { name: 'ann', exact: true }).focus();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await card(page, 'Watched events').locator('summary').click();
  expect(await card(page, 'Watched events').locator('pre').innerText()).toBe(detail);
  expect(await column(page, 'Watched events', 'Time')).toEqual([
    expect.stringMatching(/:\d\d:\d\d GMT\+[12]$/),
  ]);
  expect(await title(page)).toBe(MARKUP);
  expect(range(page)).toEqual({ user: MARKUP, since: '1h', tz: 'Europe/Berlin' });
  expect(await page.locator('main img, main script').count()).toBe(0);
  await expectReadable(page);

  await page.goto(`${server.url}/?user=quiet`);
  await page.getByText('This user is watched').waitFor();
  expect(await page.locator('main').textContent()).not.toContain('watchlist add');
});

test('search suggests names from any page, and forgives case and spaces', async () => {
  await postEvents(server.url, [
    ...['Zoë', 'zoë.b', 'chloe-zoë'].map((user) => ({ user, action: 'docs/read [1]' })),
    { user: 'Zoë', action: 'docs/write', count: 5 },
  ]);
  const found = async (text: string) => {
    const url = `${server.url}/v1/names?${new URLSearchParams({ containing: text })}`;
    return (await ask(url, { headers: bearer(TOKENS.readToken) })).json.map(({ name }) => name);
  };
  await shows(() => found('ZOË')).toEqual(['Zoë', 'zoë.b', 'chloe-zoë']);
  expect(await found('d [1]')).toEqual(['docs/read [1]']);
  expect(await found('z.')).toEqual([]);

  const page = await open('/inventory', { viewport: PHONE, hasTouch: true });
  const box = page.getByRole('combobox', { name: 'Search' });
  const suggestions = page.getByRole('listbox').getByRole('option');
  await box.fill('zoë');
  await shows(() => suggestions.allTextContents()).toEqual(['Zoë user', 'zoë.b user', 'chloe-zoë user']);
  for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await box.press(key);
  await shows(() => title(page)).toBe('zoë.b');

  await box.fill('docs/');
  await suggestions.filter({ hasText: 'all such actions' }).tap();
  await shows(() => names(page, 'Top actions')).toEqual(['docs/write', 'docs/read [1]']);

  await box.fill('Zoë ');
  await box.press('Enter');
  await page.waitForURL(/user=Zo/);
  await shows(() => figure(page, 'Actions')).toBe('6');

  await page.goto(`${server.url}/?user=zoë.b%20`);
  await page.getByRole('link', { name: 'zoë.b', exact: true }).click();
  await shows(() => figureNote(page, 'Actions')).toMatch(/per hour/);
});

test("an action's page has its series, users and events, and a range shorter than a slice has them too", async () => {
  await watch({ actions: ['export'] });
  const start = Date.UTC(2022, 4, 2, 10, 3);
  // Sixty share one millisecond, and a page ends among them.
  const events = Array.from({ length: 120 }, (_, n) => ({
    user: n < 119 ? 'bob' : 'eve',
    action: 'export',
    time: start + Math.max(0, n - 59) * 1000,
    detail: `${n}`,
  }));
  // Only requests of up to 100 events follow a change to the watchlist at once.
  await postEvents(server.url, events.slice(0, 100));
  await postEvents(server.url, [...events.slice(100), { user: 'bob', action: 'other', time: start }]);
  const page = await open('/?since=2022-05-02&until=2022-05-02&tz=UTC');
  await shows(() => figure(page, 'Actions')).toBe('121');
  await page.getByRole('link', { name: 'export' }).click();
  await shows(() => figure(page, 'Actions')).toBe('120');
  expect(await names(page, 'Top users')).toEqual(['bob', 'eve']);
  expect([await title(page), await figure(page, 'Average')]).toEqual(['export', '5']);
  await expectReadable(page);

  await page.goto(`${server.url}/?action=export&since=2022-05-02T10:02&until=2022-05-02T10:05&tz=UTC`);
  await page.getByText('in steps of 10 minutes, so these cover 2 May 2022, 10:00 – 10:10').waitFor();
  const details: string[] = [];
  for (const rows of ['1–50', '51–100', '101–120 of 120']) {
    await card(page, 'Watched events').getByText(rows).waitFor();
    details.push(...(await column(page, 'Watched events', 'Detail')));
    if (details.length < 120) await page.getByRole('link', { name: 'Next' }).click();
  }
  expect(details.map(Number).sort((a, b) => a - b)).toEqual([...Array(120).keys()]);

  await page.goto(`${server.url}/?action=export&since=1h&events=50&eventsUntil=${start}`);
  await card(page, 'Watched events').getByText('The list ends before this page.').waitFor();
});

test("a column of the chart's table adds up to the ranking, however many actions crowd a day", async () => {
  const day = (n: number) => Date.UTC(2022, 1, n, 12);
  await postEvents(server.url, [
    { user: 'busy', action: 'steady', time: day(1), count: 500 },
    { user: 'busy', action: 'steady', time: day(2) },
    ...Array.from({ length: 60 }, (_, n) => ({ user: 'busy', action: `burst-${n}`, time: day(2), count: 2 })),
  ]);
  const page = await open('/?user=busy&since=2022-02-01&until=2022-02-04');
  await page.getByLabel('By', { exact: true }).selectOption({ label: 'day' });
  await page.getByText('Show as a table').press('Enter');
  await shows(() => column(page, 'Actions over time', 'steady')).toEqual(['0', '1', '500']);
  expect(await column(page, 'Actions over time', 'All others')).toEqual(['0', '112', '0']);
  await page.getByRole('link', { name: 'Show more' }).click();
  await shows(async () => (await names(page, 'Top actions')).length).toBe(61);

  // Where a range begins between slices, there is no bar for a day with none of them, and a whole day is not "in part".
  for (const start of ['2022-01-31T23:55&tz=UTC', '2022-02-01&tz=Asia/Kathmandu']) {
    await page.goto(`${server.url}/?user=busy&every=day&until=2022-02-03&since=${start}`);
    await page.getByText('Show as a table').click();
    await shows(() => column(page, 'Actions over time', 'Time')).toEqual([
      'Wed 2 Feb 2022',
      'Tue 1 Feb 2022',
    ]);
  }
});

test('the date form includes both days, follows Back, and counts a day on which the clocks change', async () => {
  const time = (hour: number) => Date.UTC(2022, 10, 6, hour);
  await postEvents(
    server.url,
    Array.from({ length: 48 }, (_, hour) => ({ user: 'bob', action: 'tick', time: time(hour) })),
  );
  const page = await open('/?tz=Mars', { colorScheme: 'dark' });
  await shows(() => alerts(page)).toContain('There is no time zone "Mars"');
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(13, 16, 23)');

  const form = page.getByRole('dialog');
  const openForm = () => page.locator('button[aria-haspopup]').click();
  async function choose(from: string, until: string): Promise<void> {
    await openForm();
    await form.getByLabel('From').fill(from);
    await form.getByLabel('Until').fill(until);
    await form.getByLabel('Time zone').selectOption('America/Chicago');
    await form.getByRole('button', { name: 'Apply' }).click();
  }
  await choose('2022-11-01', '2022-11-10');
  await page.getByText('Show as a table').click();
  await shows(() => column(page, 'Actions over time', 'tick')).toEqual(
    [0, 0, 0, 18, 25, 5, 0, 0, 0, 0].map(String),
  );
  expect(range(page)).toEqual({ since: '2022-11-01', until: '2022-11-11', tz: 'America/Chicago' });

  await choose('2022-11-06', '2022-11-06');
  await shows(() => column(page, 'Actions over time', 'tick')).toEqual(Array(25).fill('1'));
  expect((await column(page, 'Actions over time', 'Time')).slice(-3)).toEqual([
    'Sun 6 Nov, 01:00 CST',
    'Sun 6 Nov, 01:00 CDT',
    'Sun 6 Nov, 00:00 CDT',
  ]);

  await choose('2022-11-06', '2022-11-05');
  await form.getByText('The end must come after the start.').waitFor();
  await page.keyboard.press('Escape');
  await form.waitFor({ state: 'hidden' });
  await page.goBack();
  await openForm();
  expect(await form.getByLabel('Until').inputValue()).toBe('2022-11-10');
  const zones = await form.getByRole('option').allTextContents();
  expect(zones.filter((zone) => /Kolkata|Calcutta|Kyiv|Kiev/.test(zone))).toEqual([
    'Asia/Kolkata',
    'Europe/Kyiv',
  ]);

  await page.goto(`${server.url}/?since="2022-11-06 15:00"&until=2022-11-07&tz=UTC`);
  await shows(() => figure(page, 'Actions')).toBe('9');
});

test('only the read token signs in, also from the address bar', async () => {
  const page = await browser.newPage({
    httpCredentials: { username: 'anyone', password: TOKENS.eventsToken },
  });
  expect((await page.goto(server.url)).status()).toBe(401);
  await page.close();
  const signedIn = await openPage(browser, server.url.replace('//', `//ann:${TOKENS.readToken}@`), {
    httpCredentials: undefined,
  });
  await signedIn.getByRole('link', { name: '7d' }).click();
  await card(signedIn, 'Actions over time').waitFor();
  expect(range(signedIn).since).toBe('7d');
  await shows(() => alerts(signedIn)).toBe('');
});

test('a page is not "Live" while the server restarts or hangs, and recovers', async () => {
  await postEvents(server.url, [{ user: 'ann', action: 'login' }]);
  const port = await reservePort();
  const first = await serveWith({}, { port });
  const page = await openPage(browser, first.url);
  const badge = () => card(page, 'Actions over time').locator('.badge').textContent();
  await shows(badge).toBe('Live');
  // Only once the page has loaded, since this clock cannot clear the timer of a request that is under way.
  await page.clock.install();

  await first.close();
  await shows(() => alerts(page)).toMatch(/The server does not answer\. What you see is from \d/);
  expect(await badge()).not.toBe('Live');
  await serveWith({}, { port });
  await shows(badge).toBe('Live');

  let hangs = true;
  await new Promise((resolve) =>
    page.route('**/v1/counts?*', (route) => (hangs ? resolve(route) : route.continue())),
  );
  await page.clock.fastForward(7000);
  await shows(() => alerts(page)).toContain('The server is slow to answer');
  expect(await badge()).toBe('Out of date');
  hangs = false;
  await page.getByRole('button', { name: 'Try again' }).click();
  await shows(badge).toBe('Live');
});

test.for([
  ['memcached', 'STOCKTAKE_MEMCACHED', '/', 'These figures are incomplete'],
  ['PostgreSQL', 'STOCKTAKE_DATABASE_URL', '/', 'reporting database'],
  ['Temporal', 'TEMPORAL_ADDRESS', '/inventory', 'Temporal'],
])('a page says when %s is down', async ([_, variable, path, words]) => {
  const { address } = await startLink();
  const down = await serveWith({ [variable]: env[variable].replace(/127\.0\.0\.1:\d+/, address) });
  const page = await openPage(browser, down.url + path);
  await shows(() => alerts(page)).toContain(words);
  expect(await page.locator('main').textContent()).not.toMatch(
    /Live|Nothing was counted|No jobs|No configurations/,
  );
});

test('a page says when no worker runs', async () => {
  const idle = await serveWith({
    ...(await createNamespace()),
    STOCKTAKE_DATABASE_URL: await createDatabase(),
  });
  const page = await openPage(browser, idle.url);
  await shows(() => alerts(page)).toContain('No worker is taking events');
});
