// The transport here is a stand-in, to inject slow, lost and refused sends.

import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { PermanentError } from '../../../src/base/errors.js';
import { decodeBody, emptyCounts, encodeBodies } from '../../../src/counters/batch.js';
import { checkEvent } from '../../../src/counters/event.js';
import { createProducer } from '../../../src/counters/producer/producer.js';
import { eventually } from '../../support/index.js';

const POLICY = { sliceSeconds: 600, users: ['watched'], actions: [] };

async function start(options = {}) {
  const link = { reply: async () => {}, sends: [] };
  const errors = [];
  const transport = {
    send: (batches) => {
      link.sends.push(batches);
      return link.reply();
    },
    fetchPolicy: async () => POLICY,
  };
  const producer = createProducer(transport, { onError: (error) => errors.push(error), ...options });
  onTestFinished(() => producer.close({ timeoutMs: 0 }).catch(() => {}));
  await eventually(() => expect(producer.policy()).toBeDefined());
  /** What a ledger would let through. */
  const counted = () => {
    const distinct = new Map(
      link.sends.flat().map((batch) => [`${batch.producer} ${batch.sequence}`, batch]),
    );
    const bodies = [...distinct.values()].map(decodeBody);
    const whole = bodies.flatMap(({ events }) => events);
    const totals = new Map();
    for (const [, , users, sums] of bodies.flatMap(({ columns }) => columns))
      for (const [n, user] of users.entries()) totals.set(user, (totals.get(user) ?? 0) + sums[n]);
    return { totals: Object.fromEntries(totals), events: whole };
  };
  return { producer, link, errors, counted };
}

const fail = () => Promise.reject(new Error('no reply'));

test('a lost reply is sent again under the same id, and the outage is reported once', async () => {
  const { producer, link, errors, counted } = await start();
  link.reply = () => (link.sends.length < 3 ? fail() : Promise.resolve());
  producer.log('ann', 'a', 'unwatched detail');
  producer.log('watched', 'a', 'kept');
  await producer.flush();
  expect(link.sends).toEqual([link.sends[0], link.sends[0], link.sends[0]]);
  expect(counted()).toMatchObject({ totals: { ann: 1 }, events: [{ detail: 'kept' }] });
  expect(errors).toMatchObject([{ kind: 'undelivered', events: 2 }]);
  expect(producer.stats()).toEqual({
    logged: 2,
    delivered: 2,
    dropped: 0,
    pending: 0,
    invalid: 0,
    bufferedBytes: 0,
  });
});

test('a send slower than the flush interval counts once, and flush waits for all before it', async () => {
  const { producer, link, counted } = await start({ flushIntervalMs: 2 });
  const replies = [];
  link.reply = () => new Promise((resolve) => replies.push(resolve));
  producer.log('ann', 'a');
  await eventually(() => expect(replies).toHaveLength(1));
  producer.log('ann', 'a');
  await eventually(() => expect(replies).toHaveLength(2));
  replies[1]();
  await expect(producer.flush({ timeoutMs: 50 })).rejects.toMatchObject({ kind: 'undelivered', events: 1 });
  replies[0]();
  await producer.flush();
  expect([link.sends.length, counted().totals]).toEqual([2, { ann: 2 }]);
});

test('names that never repeat stay within the bound, and every drop is reported', async () => {
  const { producer, link, errors, counted } = await start({ maxBufferBytes: 1_000_000 });
  link.reply = fail;
  for (let index = 0; index < 200_000; index++) {
    producer.log(`user-${index}`, 'a');
    if (index % 5000 === 0) await new Promise((resolve) => setTimeout(resolve));
  }
  const { dropped, bufferedBytes } = producer.stats();
  expect(dropped).toBeGreaterThan(100_000);
  expect(bufferedBytes).toBeLessThan(1_100_000);

  link.reply = async () => {};
  await expect(producer.flush()).rejects.toMatchObject({ kind: 'dropped', events: dropped });
  expect(errors.filter(({ kind }) => kind === 'dropped').reduce((sum, { events }) => sum + events, 0)).toBe(
    dropped,
  );
  expect(Object.keys(counted().totals)).toHaveLength(200_000 - dropped);
  producer.log('ann', 'a');
  await producer.flush();
});

test('a batch that is refused for good is dropped, and so is an event after close', async () => {
  const { producer, link, errors } = await start();
  link.reply = () => Promise.reject(new PermanentError('Bad token.'));
  producer.log('ann', 'a');
  await expect(producer.close()).rejects.toThrow('Dropped 1 of the events logged. Bad token.');
  producer.log('ann', 'a');
  expect(errors.map(({ message }) => message)).toEqual([
    expect.stringMatching(/Bad token/),
    expect.stringMatching(/after close/),
  ]);
});

test('totals are still sent without a flush after an outage has ended in a refusal', async () => {
  const { producer, link } = await start({ flushIntervalMs: 2 });
  const replies = [fail, () => Promise.reject(new PermanentError('Refused.'))];
  link.reply = async () => replies.shift()?.();
  producer.log('ann', 'a');
  await eventually(() => expect(producer.stats().dropped).toBe(1));
  producer.log('ann', 'a');
  await eventually(() => expect(producer.stats().delivered).toBe(1));
});

test('an invalid event is reported and harms no other, even if the callback throws', async () => {
  const messages = [];
  const { producer, counted } = await start({
    onError: ({ message }) => {
      messages.push(message);
      producer.log(null, null);
      throw new Error('from the app');
    },
  });
  const invalid = [
    [/pass it as a string/i, 2 ** 53, 'a'],
    [/user is missing/, undefined, 'a'],
    [/user must be a string/, Symbol(), 'a'],
    [/action is empty/, 'ann', ''],
    [/limit is 8192/, 'ann', 'x'.repeat(8193)],
    [/count must be/, 'ann', 'a', { count: 1.5 }],
    [/in the future/, 'ann', 'a', { time: new Date('2999-01-01') }],
    [/before March 1973/, 'ann', 'a', { time: 0 }],
    [/not a Date/, 'ann', 'a', { time: '2024-02-30T00:00:00Z' }],
  ];
  for (const [, ...args] of invalid) producer.log(...args);
  producer.log(2n ** 53n + 1n, 'a');
  await producer.flush();
  expect(messages).toEqual(invalid.map(([message]) => expect.stringMatching(message)));
  expect(counted().totals).toEqual({ '9007199254740993': 1 });
});

test('seconds, milliseconds, a Date and ISO 8601 are the same instant', () => {
  const times = [
    1704164645,
    1704164645000,
    '1704164645',
    new Date(1704164645000),
    '2024-01-02 03:04:05',
    '2024-01-02T04:04:05+0100',
  ];
  for (const time of times) expect(checkEvent('u', 'a', { time }, Date.now()).time).toBe(1704164645000);
});

test('lists sent at once share a signal, and one with a key counts once across producers', async () => {
  const { producer, link } = await start();
  const other = await start();
  const events = { ...emptyCounts(), events: [checkEvent('ann', 'a', {}, Date.now())] };
  await Promise.all([1, 2, 3, 4, 5].map(() => producer.send(events)));
  expect(link.sends.map((batches) => batches.map(({ sequence }) => sequence))).toEqual([[0], [1], [2, 3, 4]]);
  for (const sender of [producer, other.producer])
    await sender.send(events, { identity: { producer: 'order-7', sequence: 0 } });
  expect(link.sends.at(-1)).toEqual(other.link.sends[0]);

  const large = Array.from({ length: 2000 }, (_, n) => checkEvent(`${n}`.padEnd(1000), 'a', {}, Date.now()));
  await expect(producer.send({ ...events, events: large })).rejects.toThrow(/more than 1 MiB/);
});

test('a tally and its batches keep every sum', () => {
  const count = fc.oneof(fc.integer({ min: 1, max: 9 }), fc.constant(Number.MAX_SAFE_INTEGER));
  const cell = fc.tuple(fc.nat(2), fc.nat(6000).map(String), fc.constantFrom('a', 'b'), count);
  const cells = [
    ...fc.sample(cell, { seed: 1, numRuns: 20_000 }),
    ...Array.from({ length: 9000 }, (_, n) => [0, `${n}`, 'a', 1]),
  ];
  const sums = (rows) => {
    const totals = new Map();
    for (const [slice, user, action, count] of rows) {
      const key = `${slice} ${user} ${action}`;
      totals.set(key, (totals.get(key) ?? 0n) + BigInt(count));
    }
    return Object.fromEntries(totals);
  };
  const counts = emptyCounts();
  for (const row of cells) counts.tally.add(...row);
  const columns = [...encodeBodies(counts)].flatMap((batch) => decodeBody(batch).columns);
  const rows = columns.flatMap(([slice, action, users, numbers]) =>
    users.map((user, n) => [slice, user, action, numbers[n]]),
  );
  expect(sums(rows)).toEqual(sums(cells));
});

test('an option that is no number is refused, and an endless interval sends nothing by itself', async () => {
  await expect(start({ maxBufferBytes: Number.NaN })).rejects.toThrow('maxBufferBytes must be a number');
  const { producer, link } = await start({ flushIntervalMs: Infinity });
  producer.log('ann', 'a');
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(link.sends).toEqual([]);
});
