import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createAnswerCache } from '../../../src/server/backends/answer-cache.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

test('a question is worked out once, and waits behind no long one of another kind', async () => {
  const { ask } = createAnswerCache();
  void ask({ key: ['long'], queue: 'index', work: () => new Promise(() => {}) });
  const work = vi.fn(async () => 7);
  const quick = () => ask({ key: ['quick'], queue: 'lookUp', work });
  expect([...(await Promise.all([quick(), quick()])), await quick()]).toEqual([7, 7, 7]);
  expect(work).toHaveBeenCalledOnce();
});

test('a failure that came while nobody waited is told once, and then the work is tried again', async () => {
  const { ask } = createAnswerCache();
  const work = vi
    .fn(async () => 'well')
    .mockImplementationOnce(() => after(60_000).then(() => Promise.reject(new Error('badly'))));
  const question = { key: [], queue: 'index', work } as const;
  const first = ask(question);
  await vi.advanceTimersByTimeAsync(120_000);
  expect(await first).toBeUndefined();
  await expect(ask(question)).rejects.toThrow('badly');
  expect(await ask(question)).toBe('well');
});

test('a scan goes on while somebody asks, and no longer', async () => {
  const { ask } = createAnswerCache();
  let signal;
  const work = (given: AbortSignal) => {
    signal = given;
    return new Promise(() => {});
  };
  for (let asked = 0; asked < 5; asked++) {
    void ask({ key: [], queue: 'scan', canAbandon: true, work });
    await vi.advanceTimersByTimeAsync(10_000);
  }
  expect(signal.aborted).toBe(false);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(signal.aborted).toBe(true);
});

test('a scan that was given up while it waited is begun anew for whoever comes back, and its answer kept', async () => {
  const { ask } = createAnswerCache();
  void ask({ key: ['long'], queue: 'scan', work: () => after(30_000) });
  const work = vi.fn(async (signal: AbortSignal) => signal.throwIfAborted() ?? 'cold');
  const question = { key: [], queue: 'scan', canAbandon: true, work } as const;
  void ask(question);
  await vi.advanceTimersByTimeAsync(29_000);
  const again = ask(question);
  await vi.advanceTimersByTimeAsync(60_000);
  expect([await again, await ask(question)]).toEqual(['cold', 'cold']);
  expect(work).toHaveBeenCalledTimes(2);
});
