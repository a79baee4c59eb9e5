// The ways to send events of a shape. Each gives the processor time and the memory of the process that takes them,
// until Temporal has them. No worker runs.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { choosePort } from '../src/local/ports.js';
import { runApps } from './counters.js';
import { type BenchEvent, SHAPES, type ShapeName } from './counters-events.js';
import { droppedPackets, openSender, statsdLine } from './statsd.js';
import { startServe } from './support/commands.js';
import { peakMemoryBytes, processorSeconds } from './support/usage.js';

export interface Cost {
  seconds: number;
  peakBytes?: number;
}

/** A little more than the server holds what it has been sent. */
const FLUSH_MS = 3500;

export const SENDERS = {
  async client(shape: ShapeName, events: number): Promise<Cost> {
    const { processorSeconds, peakBytes } = await runApps([{ library: 'stocktake', shape, events, seed: 1 }]);
    return { seconds: processorSeconds, peakBytes };
  },

  HTTP: (shape: ShapeName, events: number): Promise<Cost> =>
    costToServer([], async (url) => {
      const post = async (some: BenchEvent[]): Promise<void> => {
        const headers = { 'content-type': 'application/json' };
        const response = await fetch(`${url}/v1/events`, {
          method: 'POST',
          headers,
          body: JSON.stringify(some),
        });
        const answer = await response.text();
        if (!response.ok) throw new Error(answer);
      };
      await pMap(inGroups(shape, events, 500), post, { concurrency: 16 });
    }),

  async StatsD(shape: ShapeName, events: number): Promise<Cost> {
    const port = await choosePort('StatsD');
    return costToServer(['--statsd-port', `${port}`], async () => {
      const socket = await openSender(port);
      let bytes = 0;
      for (const some of inGroups(shape, events, shape === 'long actions' ? 4 : 40)) {
        const packet = Buffer.from(some.map(statsdLine).join('\n'));
        socket.send(packet);
        // Slowly enough for none to be lost.
        bytes += packet.length;
        if (bytes < (shape === 'long actions' ? 200_000 : 20_000)) continue;
        await sleep(4);
        bytes = 0;
      }
      await sleep(FLUSH_MS);
      socket.close();
      if (process.platform === 'linux' && droppedPackets(port) > 0) throw new Error('Packets were dropped.');
    });
  },
};

async function costToServer(flags: string[], send: (url: string) => Promise<void>): Promise<Cost> {
  const { pid, url, stop } = await startServe(...flags);
  try {
    const before = processorSeconds(pid);
    await send(url);
    return { seconds: processorSeconds(pid) - before, peakBytes: peakMemoryBytes(pid) };
  } finally {
    await stop();
  }
}

function* inGroups(shape: ShapeName, events: number, size: number): Generator<BenchEvent[]> {
  for (let from = 0; from < events; from += size)
    yield Array.from({ length: Math.min(size, events - from) }, (_, index) => SHAPES[shape](from + index));
}
