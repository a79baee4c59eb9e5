import { setTimeout as sleep } from 'node:timers/promises';
import { formatCount } from '../src/cli/common/terminal.js';
import { createClient } from '../src/client/index.js';
import { ensureDatabase, startMemcached, stopTogether } from '../src/local/index.js';
import { startProcess } from '../src/local/process.js';
import { MAIN, showAndRun } from './command.js';

const SLICE_SECONDS = 2;
const BURSTS = 40;
const EVENTS_A_BURST = 25_000;
const ACTIONS = ['view', 'search', 'download', 'upload', 'share', 'delete'];

export async function demoCounters(server: string): Promise<void> {
  console.log(
    `\nStarting memcached and a worker, with slices of ${SLICE_SECONDS} seconds instead of ten minutes...`,
  );
  const memcached = await startMemcached();
  Object.assign(process.env, {
    STOCKTAKE_DATABASE_URL: await ensureDatabase(server, 'reports'),
    STOCKTAKE_MEMCACHED: memcached.address,
    STOCKTAKE_SLICE_SECONDS: `${SLICE_SECONDS}`,
  });
  const worker = await startProcess({
    name: 'The worker',
    command: [process.execPath, MAIN, 'worker', '--role', 'counters'],
    env: process.env,
    stopSignal: 'SIGKILL',
    isReady: (output) => output.includes('The worker is ready'),
  });
  try {
    await showAndRun(['counters', 'watchlist', 'add', '--user', 'ann']);
    await runApp();
    await showAndRun(['counters', 'show', '--every', 'slice']);
    await showAndRun(['counters', 'show', '--by', 'action']);
    await showAndRun(['counters', 'events', '--user', 'ann']);
  } finally {
    await stopTogether([worker, memcached]);
  }
}

async function runApp(): Promise<void> {
  const stocktake = createClient();
  const skewed = (choices: number): number => Math.floor(choices * Math.random() ** 3);
  console.log('\nAn app logs what 2,000 made-up users do...');
  stocktake.log('ann', 'download', 'report.pdf');
  for (let burst = 0; burst < BURSTS; burst++) {
    for (let index = 0; index < EVENTS_A_BURST; index++)
      stocktake.log(skewed(2000), ACTIONS[skewed(ACTIONS.length)] as string);
    await sleep(100);
  }
  stocktake.log('ann', 'share', 'report.pdf with the board');
  await stocktake.flush();

  // A flush makes events durable. Queries see them once a worker has taken them in.
  const { logged } = stocktake.stats();
  const deadline = Date.now() + 30_000;
  let counted = 0;
  while (counted < logged && Date.now() < deadline) {
    await sleep(200);
    counted = (await stocktake.counts())[0]?.count ?? 0;
  }
  await stocktake.close();
  console.log(`It logged ${formatCount(logged)} events, and ${formatCount(counted)} are counted.`);
}
