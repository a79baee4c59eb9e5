import type { Page } from 'playwright-core';
import { formatCount } from '../src/cli/common/terminal.js';
import { launchBrowser } from '../test/support/browser.js';
import { loadMonth, MONTH } from './counters-queries.js';
import { startServe, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result } from './support/index.js';

export const RUNS = 5;
const TARGET_MS = 1000;

const PAGES: [measure: string, query: Record<string, string>][] = [
  ['Everyone, the month by day', MONTH],
  ['The same in Kathmandu', { ...MONTH, tz: 'Asia/Kathmandu' }],
  ['Everyone, a week by hour', { since: '2024-03-10T11:20Z', until: '2024-03-17T11:20Z' }],
  ['Everyone, a day by hour', { since: '2024-03-16T11:20Z', until: '2024-03-17T11:20Z' }],
  ['Everyone, six hours by slice', { since: '2024-03-17T05:20Z', until: '2024-03-17T11:20Z' }],
  ['The busiest user, the month', { ...MONTH, user: 'user-0' }],
  ['A typical user, the month', { ...MONTH, user: 'user-5000' }],
  ['The busiest action, the month', { ...MONTH, action: 'action-0' }],
];

export async function run(bench: Bench): Promise<void> {
  const { count } = await loadMonth(await useCounterServices(bench, { max_wal_size: '4GB' }), bench.scale);
  const paths = PAGES.map(([measure, query]): [string, string] => [
    measure,
    `/?${new URLSearchParams({ tz: 'America/Chicago', ...query })}`,
  ]);
  await withDashboard(async (page, url) =>
    printResults([
      { measure: 'Stored rows', result: formatCount(count) },
      ...(await timePages(page, url, paths)),
    ]),
  );
}

export async function withDashboard(work: (page: Page, url: string) => Promise<void>): Promise<void> {
  const [server, browser] = await Promise.all([startServe(), launchBrowser()]);
  try {
    await work(await browser.newPage(), server.url);
  } finally {
    await browser.close();
    await server.stop();
  }
}

/** From the start of navigation until the first frame in which all of the page is there. */
export async function timePages(
  page: Page,
  url: string,
  pages: [measure: string, path: string][],
): Promise<Result[]> {
  const results: Result[] = [];
  for (const [measure, path] of pages) {
    const times: number[] = [];
    while (times.length < RUNS) {
      await page.goto(url + path, { waitUntil: 'commit' });
      times.push(await whenShown(page));
    }
    const result = `${median(times).toFixed(0)} ms, the first time ${times[0]?.toFixed(0)}`;
    results.push({ measure, result, target: `${TARGET_MS} ms`, met: median(times) < TARGET_MS });
  }
  return results;
}

/** The page's own clock, once nothing on it is loading. */
export async function whenShown(page: Page): Promise<number> {
  const shown = await page.waitForFunction(
    () =>
      document.querySelector('canvas, table, .notice.bad') &&
      !document.querySelector('[aria-busy]') &&
      performance.now(),
  );
  const [problem] = await page.locator('.notice.bad').allTextContents();
  if (problem) throw new Error(problem);
  return Number(await shown.jsonValue());
}

export function median(times: number[]): number {
  return times.toSorted((a, b) => a - b)[times.length >> 1] as number;
}
