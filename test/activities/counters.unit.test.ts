import { expect, onTestFinished, test, vi } from 'vitest';
import { createCounterWork } from '../../src/activities/counters.js';

// A stand-in for a memcached that keeps answering, but too slowly for the write to end.
vi.mock('../../src/counters/ring/ring.js', () => ({ writeToSlice: () => new Promise(() => {}) }));

test("a slow ring lets an intake's workflow task end before Temporal would repeat it", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const ring = { id: 'ring', servers: ['127.0.0.1:1'], sliceSeconds: 600 };
  const { sinks } = createCounterWork(undefined, ring, undefined);
  const ended = vi.fn();
  sinks.counters.showParcels.fn(undefined, [new Uint8Array(1)]).then(ended);
  await vi.advanceTimersByTimeAsync(9000);
  expect(ended).toHaveBeenCalled();
});
