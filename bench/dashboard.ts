import { formatCount } from '../src/cli/common/terminal.js';
import { launchBrowser } from '../test/support/browser.js';
import { loadMonth, MONTH } from './counters-queries.js';
import { startServe, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result } from './support/index.js';

const RUNS = 5;
const TARGET_MS = 1000;

const PAGES: [measure: string, query: Record<string, string>][] = [
  ['Everyone, the month by day', MONTH],
  ['The same in Kathmandu', { ...MONTH, tz: 'Asia/Kathmandu' }],
  ['Everyone, a week by hour', { since: '2024-03-10T11:20Z', until: '2024-03-17T11:20Z' }],
  ['Everyone, a day by hour', { since: '2024-03-16T11:20Z', until: '2024-03-17T11:20Z' }],
  ['Everyone, six hours by slice', { since: '2024-03-17T05:20Z', until: '2024-03-17T11:20Z' }],
  ['The busiest user, the month', { ...MONTH, user: 'user-0' }],
  ['A typical user, the month', { ...MONTH, user: 'user-5000' }],
];

export async function run(bench: Bench): Promise<void> {
  const { count } = await loadMonth(await useCounterServices(bench, { max_wal_size: '4GB' }), bench.scale);
  const results = await timePages(
    PAGES.map(([measure, query]) => [
      measure,
      `/?${new URLSearchParams({ tz: 'America/Chicago', ...query })}`,
    ]),
  );
  printResults([{ measure: 'Stored rows', result: formatCount(count) }, ...results]);
}

/** From the start of navigation until the first frame in which all of the page is there. */
export async function timePages(pages: [measure: string, path: string][]): Promise<Result[]> {
  const [server, browser] = await Promise.all([startServe(), launchBrowser()]);
  const page = await browser.newPage();
  const results: Result[] = [];
  for (const [measure, path] of pages) {
    const times: number[] = [];
    while (times.length < RUNS) {
      await page.goto(server.url + path, { waitUntil: 'commit' });
      const shown = await page.waitForFunction(
        () =>
          document.querySelector('canvas, table') &&
          !document.querySelector('[aria-busy]') &&
          performance.now(),
      );
      times.push(Number(await shown.jsonValue()));
      const [problem] = await page.getByRole('alert').allTextContents();
      if (problem) throw new Error(problem);
    }
    const median = times.toSorted((a, b) => a - b)[RUNS >> 1] as number;
    const result = `${median.toFixed(0)} ms, the first time ${times[0]?.toFixed(0)}`;
    results.push({ measure, result, target: `${TARGET_MS} ms`, met: median < TARGET_MS });
  }
  await browser.close();
  await server.stop();
  return results;
}
