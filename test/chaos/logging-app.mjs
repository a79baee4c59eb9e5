// An app, as a thread with a clock of its own. It logs 250 events a second, and counts each in memory that it shares
// with the campaign. At any message it stops, flushes and ends.
import './wrong-clock.mjs';
import { parentPort, workerData } from 'node:worker_threads';

const { library, address, events, logged, patienceMs } = workerData;
const { createClient } = await import(library);
const client = createClient({
  temporal: { address },
  flushIntervalMs: 5000,
  onError: ({ message }) => parentPort.postMessage({ error: message }),
});

let turn = 0;
const timer = setInterval(() => {
  const began = performance.now();
  for (let count = 0; count < 25; count++) {
    const index = (turn++ * 7919) % events.length;
    Atomics.add(logged, index, 1);
    client.log(...events[index]);
  }
  const tookMs = performance.now() - began;
  if (tookMs > 2000) parentPort.postMessage({ blockedMs: tookMs });
}, 100);

parentPort.once('message', async () => {
  clearInterval(timer);
  await client.close({ timeoutMs: patienceMs });
  process.exit();
});
