import fc from 'fast-check';
import { expect, test } from 'vitest';
import { STRATEGIES } from '../../../src/inventory/job/job.js';
import {
  HASH_SPACE,
  keyRegion,
  mergeRanges,
  partitionRanges,
  tilesWholeBucket,
  WHOLE_BUCKET,
} from '../../../src/inventory/job/regions.js';
import { planChunks } from '../../../src/inventory/sources/postgres/plan-chunks.js';

const OPTIONS = { seed: 1, numRuns: 300 };
const smallRanges = fc.array(fc.tuple(fc.nat(40), fc.nat(8)).map(([from, width]) => [from, from + width]));
const hashesIn = (ranges) =>
  [...Array(50).keys()].filter((hash) => ranges.some(([from, to]) => from <= hash && hash < to));

const chunkMap = fc
  .uniqueArray(fc.tuple(fc.integer({ min: 1, max: HASH_SPACE - 1 }), fc.nat(3)), {
    selector: ([at]) => at,
    maxLength: 40,
  })
  .map((cuts) => [[0, 0], ...cuts.sort((a, b) => a[0] - b[0])])
  .map((cuts) =>
    cuts.map(([from, shard], index) => ({ from, to: cuts[index + 1]?.[0] ?? HASH_SPACE, shard })),
  );

test('ranges part into those inside a cover and those outside it', () => {
  const property = fc.property(smallRanges, smallRanges, (ranges, cover) => {
    const { inside, outside } = partitionRanges(mergeRanges(ranges), mergeRanges(cover));
    expect(hashesIn(inside)).toEqual(hashesIn(ranges).filter((hash) => hashesIn(cover).includes(hash)));
    expect(hashesIn(outside)).toEqual(hashesIn(ranges).filter((hash) => !hashesIn(cover).includes(hash)));
  });
  fc.assert(property, OPTIONS);
});

test('the tiling check refuses a gap, an overlap, and a gap that an overlap makes up for', () => {
  const [low, high] = [
    { keys: { from: 'm', to: null }, hashes: [[0, 7]] },
    { keys: { from: 'm', to: null }, hashes: [[7, HASH_SPACE]] },
  ];
  expect(tilesWholeBucket([high, keyRegion(null, 'm'), low])).toBe(true);
  expect(tilesWholeBucket([keyRegion(null, 'm'), high])).toBe(false);
  expect(tilesWholeBucket([keyRegion(null, 'm'), low, low, high])).toBe(false);
  expect(tilesWholeBucket([keyRegion(null, 'm'), keyRegion(null, 'm')])).toBe(false);
  expect(tilesWholeBucket([keyRegion(null, 'm'), keyRegion('n', null)])).toBe(false);
  expect(tilesWholeBucket([])).toBe(false);
});

test('every strategy covers each hash once, on its own shard, however often the map changes', () => {
  const steps = fc.array(fc.tuple(chunkMap, fc.constantFrom('moved', 'overran')), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(fc.constantFrom(...STRATEGIES), steps, (strategy, steps) => {
    const density = new Map([0, 1, 2].map((shard) => [shard, 1e-6]));
    const covered = [];
    let left = [WHOLE_BUCKET];
    for (const [chunks, reason] of steps) {
      const planning = { job: { strategy, chunksPerGroup: 5 }, chunks, density, groupRows: 500 };
      const groups = planChunks(
        planning,
        left.map((region) => ({ regions: [region], reason })),
      );
      for (const { shard, regions, rows } of groups) {
        const own = chunks.filter((chunk) => chunk.shard === shard).map(({ from, to }) => [from, to]);
        expect(partitionRanges(regions[0].hashes, own).outside).toEqual([]);
        if (strategy === 'auto') expect(rows).toBeLessThanOrEqual(500);
      }
      left = groups.filter((_, index) => index % 3 === 0).flatMap(({ regions }) => regions);
      covered.push(...groups.filter((_, index) => index % 3 > 0).flatMap(({ regions }) => regions));
      expect(tilesWholeBucket([...covered, ...left])).toBe(true);
    }
  });
  fc.assert(property, { ...OPTIONS, numRuns: 100 });
});

test.each([
  ['chunk', 64],
  ['group', 16],
  ['shard', 4],
  ['auto', 4],
])('%s cuts 64 chunks on 4 shards into %i groups', (strategy, count) => {
  const width = HASH_SPACE / 64;
  const chunks = [...Array(64).keys()].map((at) => ({
    from: at * width,
    to: (at + 1) * width,
    shard: at % 4,
  }));
  const planning = { job: { strategy, chunksPerGroup: 16 }, chunks, density: new Map(), groupRows: 1000 };
  expect(planChunks(planning, [{ regions: [WHOLE_BUCKET], reason: 'unread' }])).toHaveLength(count);
});
