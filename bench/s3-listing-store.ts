// A bucket for the listing benchmark, on a stand-in in a process of its own. The arguments are a shape, its
// number of keys, how many of them to list, and the milliseconds that an answer takes. It sends its address, then
// answers any message with Served.

import { SHAPES } from '../test/support/key-shapes.js';
import { startStandIn } from '../test/support/s3-stand-in.js';
import { RECONCILE_SHAPES } from './reconcile-data.js';
import { realNames } from './s3-listing-names.js';

export interface Served {
  requests: number;
  mostInFlight: number;
  /** From the first request's arrival to the last one's. */
  seconds: number;
}

/** Each takes about 250 bytes of memory. */
const MOST_PREPARED_KEYS = 10_000_000;

const [shape, total, listed, pageMs] = process.argv.slice(2);
const shapes = { ...SHAPES, ...RECONCILE_SHAPES, 'real names': realNames };
const all = shapes[shape as keyof typeof shapes](Number(total));
const arrivals: number[] = [];
const store = await startStandIn({
  keys: { ...all, length: Number(listed) },
  prepared: Number(listed) <= MOST_PREPARED_KEYS,
  latencyMs() {
    arrivals.push(performance.now());
    return Number(pageMs);
  },
});

process.on('disconnect', store.stop).on('message', () => {
  const seconds = ((arrivals.at(-1) ?? 0) - (arrivals[0] ?? 0)) / 1000;
  process.send?.({ requests: store.requests, mostInFlight: store.mostInFlight, seconds } satisfies Served);
});
process.send?.(store.env);
