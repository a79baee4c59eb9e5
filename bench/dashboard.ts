import { formatCount } from '../src/cli/terminal.js';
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

/** From the start of navigation until the first frame in which all of the page is there. */
export async function run(bench: Bench): Promise<void> {
  const { count } = await loadMonth(await useCounterServices(bench, { max_wal_size: '4GB' }), bench.scale);
  const [server, browser] = await Promise.all([startServe(), launchBrowser()]);
  const page = await browser.newPage();
  const results: Result[] = [{ measure: 'Stored rows', result: formatCount(count) }];
  for (const [measure, query] of PAGES) {
    const times: number[] = [];
    while (times.length < RUNS) {
      await page.goto(`${server.url}/?${new URLSearchParams({ tz: 'America/Chicago', ...query })}`, {
        waitUntil: 'commit',
      });
      const shown = await page.waitForFunction(
        () => document.querySelector('canvas') && !document.querySelector('[aria-busy]') && performance.now(),
      );
      times.push(Number(await shown.jsonValue()));
    }
    const median = times.sort((a, b) => a - b)[RUNS >> 1] as number;
    const result = `${median.toFixed(0)} ms, at worst ${times.at(-1)?.toFixed(0)}`;
    results.push({ measure, result, target: `${TARGET_MS} ms`, met: median < TARGET_MS });
  }
  await browser.close();
  await server.stop();
  printResults(results);
}
