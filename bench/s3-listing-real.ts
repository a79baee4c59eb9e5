// Real file names, which are spread far less evenly than generated ones, on stores that answer slowly.

import { formatCount, printTable } from '../src/cli/common/terminal.js';
import { describeRun, timeInventory } from './inventory-store.js';
import { baselineSeconds, PAGE_KEYS, pageSerially, withStore } from './s3-listing.js';
import { findNames } from './s3-listing-names.js';
import { type Bench, printResults } from './support/index.js';

/** `targets` has the speed against serial paging for the first run of an id, and for the next if that is timed. */
const CASES = [
  { keys: 2_000_000, pageMs: 200, flags: [], targets: [15, 18] },
  { keys: 200_000, pageMs: 1000, flags: ['--concurrency', '64'], targets: [10] },
];
const BASELINE_MS = 6000;

export async function run(bench: Bench): Promise<void> {
  console.error(`There are ${formatCount(findNames().length)} names.`);
  const temporal = await bench.temporal();
  const rows = [];
  for (const { keys, pageMs, flags, targets } of CASES) {
    const count = Math.round(keys * bench.scale);
    const pages = Math.ceil(count / PAGE_KEYS);
    const serial = await baselineSeconds('real names', count, pageSerially, pageMs, BASELINE_MS / pageMs);
    const args = ['--source', 's3://bucket', '--to', bench.tempDir(), ...flags];
    await withStore(
      'real names',
      count,
      count,
      async (env, served) => {
        for (const [runs, target] of targets.entries()) {
          const before = await served();
          const ours = await timeInventory(bench, args, { ...env, TEMPORAL_ADDRESS: temporal.address });
          if (ours.objects !== count)
            throw new Error(`The report has ${ours.objects} objects, not ${count}.`);
          rows.push({
            name: `${formatCount(count)} keys at ${pageMs / 1000} s a page, ${runs ? 'next' : 'first'} run`,
            ours,
            serial,
            target,
            pages,
            requests: (await served()).requests - before.requests,
            budget: Math.floor(runs ? 1.05 * pages : 1.3 * pages + 200),
          });
        }
      },
      pageMs,
    );
  }

  printTable(
    ['', 'inventory run', 'Serial paging', 'Requests', 'Pages'],
    rows.map(({ name, ours, serial, requests, pages }) => [
      name,
      describeRun(ours),
      `${serial.toFixed(0)} s`,
      formatCount(requests),
      formatCount(pages),
    ]),
  );
  console.log(`Serial paging's time is computed from its pace over the first ${BASELINE_MS / 1000} s.\n`);
  printResults(
    rows.flatMap(({ name, ours, serial, target, requests, budget }) => [
      {
        measure: `${name}: speed`,
        result: `${(serial / ours.seconds).toFixed(1)}x`,
        target: `at least ${target}x`,
        met: serial / ours.seconds >= target,
      },
      {
        measure: `${name}: requests`,
        result: formatCount(requests),
        target: `at most ${formatCount(budget)}`,
        met: requests <= budget,
      },
    ]),
  );
}
