import { fileURLToPath } from 'node:url';
import autocannon from 'autocannon';
import { formatCount } from '../src/cli/common/terminal.js';
import { choosePort, isListening, LOOPBACK } from '../src/local/ports.js';
import { startProcess } from '../src/local/process.js';
import { SHAPES } from './counters-events.js';
import { awaitTotal } from './server-support.js';
import { startCommand, startServe, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result } from './support/index.js';
import { processorSeconds } from './support/usage.js';

interface Load {
  measure: string;
  eventsEach: number;
  connections: number;
  requests: number;
  keys?: boolean;
  target?: number;
}

const LOADS: Load[] = [
  { measure: 'Batches of 1,000', eventsEach: 1000, connections: 128, requests: 3000, target: 200_000 },
  { measure: 'The same with keys', eventsEach: 1000, connections: 128, requests: 1000, keys: true },
  {
    measure: 'Single events, 256 connections',
    eventsEach: 1,
    connections: 256,
    requests: 30_000,
    target: 2000,
  },
];
/** So many different bodies, so that adding up gains no more than it would from real traffic. */
const BODIES = 1000;

export async function run(bench: Bench): Promise<void> {
  await useCounterServices(bench);
  const port = await choosePort('The baseline');
  const baseline = await startProcess({
    name: 'The baseline',
    command: [
      process.execPath,
      ...process.execArgv,
      fileURLToPath(new URL('server-baseline.ts', import.meta.url)),
      `${port}`,
    ],
    isReady: () => isListening(port),
  });
  const worker = await startCommand('worker', '--role', 'counters');
  const server = await startServe();
  const results: Result[] = [];
  let total = 0;
  for (const load of LOADS) {
    const requests = Math.max(load.connections, Math.ceil(load.requests * bench.scale));
    const events = requests * load.eventsEach;
    const discarded = events / (await send(`http://${LOOPBACK}:${port}`, { ...load, requests }));
    const used = (): number[] => [
      processorSeconds(server.pid),
      processorSeconds(worker.pid),
      bench.emulatedSeconds(),
    ];
    const before = used();
    const seconds = await send(server.url, { ...load, requests });
    const [ours, workers, emulated] = used().map((now, index) => (now - (before[index] ?? 0)).toFixed(1));
    total += events;
    await awaitTotal(server.url, total);

    const rate = events / seconds;
    results.push(
      {
        measure: `${load.measure}: durable events a second`,
        result: `${formatCount(Math.round(rate))} against ${formatCount(Math.round(discarded))} discarded: ${(rate / discarded).toFixed(2)}x`,
        ...(load.target && { target: formatCount(load.target), met: rate >= load.target }),
      },
      {
        measure: `  processor time in those ${seconds.toFixed(1)} s`,
        result: `server ${ours} s, worker ${workers} s, emulated Temporal ${emulated} s`,
      },
    );
  }
  await Promise.all([server.stop(), worker.stop(), baseline.stop()]);
  printResults(results);
}

/** The seconds until the last answer. Throws unless each is a success. */
async function send(url: string, { eventsEach, connections, requests, keys }: Load): Promise<number> {
  const bodies = Array.from({ length: BODIES }, () =>
    Buffer.from(JSON.stringify(Array.from({ length: eventsEach }, SHAPES.usual))),
  );
  let sent = 0;
  const start = performance.now();
  let end = start;
  const { non2xx, errors } = await autocannon({
    url: `${url}/v1/events`,
    connections,
    amount: requests,
    timeout: 60,
    requests: [
      {
        method: 'POST',
        setupRequest: (request) => ({
          ...request,
          body: bodies[sent++ % BODIES],
          headers: { 'content-type': 'application/json', ...(keys && { 'idempotency-key': `${sent}` }) },
        }),
        onResponse() {
          end = performance.now();
        },
      },
    ],
  });
  if (non2xx + errors > 0) throw new Error(`${non2xx} requests were refused, and ${errors} failed.`);
  return (end - start) / 1000;
}
