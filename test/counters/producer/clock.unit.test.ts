// The transport and both clocks are stand-ins, to inject wrong clocks and outages.
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { decodeBody } from '../../../src/counters/batch.js';
import { createProducer } from '../../../src/counters/producer/producer.js';

const START = Date.UTC(2027, 0, 2, 3, 9, 58);
const [MINUTE, HOUR] = [60_000, 3_600_000];

beforeEach(() => {
  vi.useFakeTimers();
  return () => vi.useRealTimers();
});

async function start(skew: number) {
  const origin = performance.now();
  const serverNow = () => START + performance.now() - origin + link.sleptMs;
  const link = { isUp: true, losesReplies: 0, sends: [], clockReads: 0, sleptMs: 0 };
  const errors = [];
  vi.setSystemTime(START + skew);
  const transport = {
    async send(batches) {
      link.sends.push(...batches);
      if (link.losesReplies-- > 0) throw new Error('no reply');
    },
    fetchPolicy: async () => ({ sliceSeconds: 600, users: ['watched'], actions: [] }),
    async readClock() {
      if (!link.isUp) throw new Error('away');
      link.clockReads++;
      return serverNow();
    },
  };
  const producer = createProducer(transport, { onError: ({ kind }) => errors.push(kind) });
  onTestFinished(() => producer.close({ timeoutMs: 0 }));
  await vi.advanceTimersByTimeAsync(1);
  /** Each user's slice, or the exact time of a whole event. */
  const times = () =>
    Object.fromEntries(
      link.sends
        .map(decodeBody)
        .flatMap(({ columns, events }) => [
          ...columns.flatMap(([time, , users]) => users.map((user) => [user, sliceOf(time)])),
          ...events.map(({ user, time }) => [user, time]),
        ]),
    );
  return { producer, link, errors, times, serverNow };
}

const sliceOf = (time: number) => time - (time % (10 * MINUTE));

test.each([0, 20_000, 6 * MINUTE, 30 * HOUR, -6 * MINUTE, -30 * HOUR, -START])(
  "on a clock %d ms ahead, events have the server's time, before and after the clocks are compared",
  async (skew) => {
    const { producer, link, errors, times, serverNow } = await start(skew);
    for (const round of [1, 2, 3]) {
      const now = serverNow();
      for (const user of [round, 'watched']) producer.log(user, 'a');
      await vi.advanceTimersByTimeAsync(3000);
      expect(times()).toMatchObject({ [round]: sliceOf(now), watched: now });
    }
    expect([errors, link.clockReads, producer.stats().delivered]).toEqual([[], 1, 6]);
  },
);

test.each([30 * HOUR, -30 * HOUR])(
  '%d ms ahead, a given time is refused only if both clocks say so',
  async (skew) => {
    const { producer, errors, times, serverNow } = await start(skew);
    for (const round of [1, 2]) {
      const now = serverNow();
      producer.log('past', 'a', { time: sliceOf(START - HOUR) });
      producer.log('watched', 'a', { time: now });
      producer.log(`own ${round}`, 'a', { time: new Date() });
      producer.log('future', 'a', { time: START + 31 * HOUR, count: 5 });
      await Promise.all([producer.flush(), vi.advanceTimersByTimeAsync(10)]);
      expect(times()).toMatchObject({
        past: sliceOf(START - HOUR),
        watched: now,
        [`own ${round}`]: sliceOf(Math.min(START, START + skew)),
      });
    }
    expect(times()).not.toHaveProperty('future');
    expect(errors).toEqual(['invalid', 'invalid']);
    expect(producer.stats()).toMatchObject({ logged: 6, delivered: 6, pending: 0, invalid: 2 });
  },
);

test('a clock that is put right while the app runs moves no event', async () => {
  const { producer, times, serverNow } = await start(30 * HOUR);
  producer.log('first', 'a');
  await vi.advanceTimersByTimeAsync(6000);
  producer.log('before', 'a');
  vi.setSystemTime(serverNow());
  producer.log('after', 'a');
  await vi.advanceTimersByTimeAsync(3000);
  expect(times()).toEqual({ first: sliceOf(START), before: START + 2000, after: START + 2000 });
});

test.each([
  [30 * HOUR, 0],
  [-30 * HOUR, 0],
  [30 * HOUR, 1],
  [-30 * HOUR, 1],
])(
  'a clock that is %d ms ahead for a moment, after %d deliveries, moves no event',
  async (skew, deliveries) => {
    const { producer, times, serverNow } = await start(0);
    if (deliveries > 0) producer.log('first', 'a');
    await vi.advanceTimersByTimeAsync(6000);
    vi.setSystemTime(serverNow() + skew);
    producer.log('during', 'a');
    vi.setSystemTime(serverNow());
    producer.log('after', 'a');
    await vi.advanceTimersByTimeAsync(3000);
    expect(times()).toMatchObject({ during: START + 2000, after: START + 2000 });
  },
);

test('events from before the machine slept keep their time', async () => {
  const { producer, link, times, serverNow } = await start(0);
  producer.log('first', 'a');
  await vi.advanceTimersByTimeAsync(6000);
  producer.log('before', 'a');
  link.sleptMs = 8 * HOUR;
  vi.setSystemTime(serverNow());
  producer.log('after', 'a');
  await vi.advanceTimersByTimeAsync(3000);
  expect(times()).toMatchObject({ before: START + 2000, after: START + 2000 + 8 * HOUR });
});

test('events keep their time through an outage, and a batch is sent again unchanged', async () => {
  const { producer, link, errors, times } = await start(-30 * HOUR);
  Object.assign(link, { isUp: false, losesReplies: 1 });
  producer.log('ann', 'a');
  await vi.advanceTimersByTimeAsync(HOUR);
  link.isUp = true;
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect(link.sends).toEqual([link.sends[0], link.sends[0]]);
  expect([times(), errors]).toEqual([{ ann: sliceOf(START) }, ['undelivered']]);
});
