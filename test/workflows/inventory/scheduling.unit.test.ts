import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  coversTheRest,
  fillsATransfer,
  indexParts,
  queueGroups,
} from '../../../src/workflows/inventory/scheduling.js';

test('a slow shard ties up only its share of the readers', () => {
  const queue = queueGroups([0, 0, 0, 1, 1, 1], 2, 4);
  const [slow, fast] = [queue.take(), queue.take()];
  expect([slow.shard, fast.shard]).toEqual([0, 1]);
  queue.finish(fast);
  expect(queue.take()).toEqual({ shard: 1, index: 4 });
});

test('there are no more readers than groups, than the concurrency, or than the shards admit', () => {
  const readers = (...given) => queueGroups(...given).readers;
  expect([readers([], 4, Infinity), readers([0, 0], 4, Infinity), readers([0, 1, 2], 2, 1)]).toEqual([
    0, 2, 2,
  ]);
  expect(readers([0, 0, 0, 1, 1, 1], 8, 2)).toBe(4);
});

test('in whatever order groups end, each is read once, and no shard has too many readers', () => {
  const shards = fc.array(fc.nat(4), { maxLength: 40 });
  const limit = fc.integer({ min: 1, max: 6 });
  const property = fc.property(shards, limit, limit, fc.gen(), (shards, concurrency, perShard, draw) => {
    const queue = queueGroups(shards, concurrency, perShard);
    const read = [];
    // As in the workflow, a reader that is given no group ends.
    const reading = Array.from({ length: queue.readers }, queue.take).filter(Boolean);
    while (reading.length > 0) {
      for (const { shard } of reading)
        expect(reading.filter((other) => other.shard === shard).length).toBeLessThanOrEqual(perShard);
      const [ended] = reading.splice(draw(fc.nat, reading.length - 1), 1);
      read.push(ended.index);
      queue.finish(ended);
      reading.push(...[queue.take()].filter(Boolean));
    }
    expect(read.sort((a, b) => a - b)).toEqual([...shards.keys()]);
  });
  fc.assert(property, { seed: 1 });
});

test('small groups share a transfer until they fill a file or are 32', () => {
  const fills = (groups, bytes) => fillsATransfer(Array(groups).fill({ bytes }), 1000);
  expect([fills(0, 0), fills(2, 499), fills(31, 1)]).toEqual([false, false, false]);
  expect([fills(1, 1000), fills(2, 500), fills(32, 1)]).toEqual([true, true, true]);
});

test('a round is the last only if all of its groups were read whole and no more are planned', () => {
  const round = { shards: [0, 1], more: false };
  expect(coversTheRest(round, [{}, {}])).toBe(true);
  expect(coversTheRest(round, [{}])).toBe(false);
  expect(coversTheRest(round, [{}, { left: { reason: 'unread' } }])).toBe(false);
  expect(coversTheRest({ ...round, more: true }, [{}, {}])).toBe(false);
});

test('the parts of an index are few, none is empty, and they have each data file once', () => {
  const property = fc.property(fc.nat(100_000), fc.nat(2000), (objects, files) => {
    const parts = indexParts({ objects, files }, 100);
    if (objects <= 100 || files < 2) return void expect(parts).toEqual([]);
    expect(parts.length).toBeLessThanOrEqual(100);
    expect(parts.every(({ from, to }) => from < to)).toBe(true);
    expect([...parts.map(({ from }) => from), files]).toEqual([0, ...parts.map(({ to }) => to)]);
  });
  fc.assert(property, { seed: 1 });
});

test('shards that are one small group share activities, and every reader still has work', () => {
  const taken = (shards: number[], sizes: number[]) => {
    const queue = queueGroups(shards, 2, 4, sizes);
    const activities = [];
    for (let group = queue.take(); group; group = queue.take()) {
      activities.push([group, ...(group.followers ?? [])].map(({ index }) => index));
      queue.finish(group);
    }
    return activities;
  };
  // Shard 2 is large, and shard 3 has two groups.
  expect(taken([0, 1, 2, 3, 4, 5, 6, 3], [9, 9, 1e6, 9, 9, 9, 9, 9])).toEqual([
    [0, 4, 6],
    [1, 5],
    [2],
    [3],
    [7],
  ]);
  const many = Array.from({ length: 300 }, (_, shard) => shard);
  const activities = taken(many, Array(300).fill(100_000));
  expect(activities.map(({ length }) => length)).toEqual(Array(30).fill(10));
  expect(activities.flat().sort((a, b) => a - b)).toEqual(many);
});
