// The splitter against a store in memory, whose answers arrive in any order.

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type Region, tilesWholeBucket, WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { type Alphabet, learnKey } from '../../../../src/inventory/sources/s3/alphabet.js';
import { DisorderError, openRange, regionsOf } from '../../../../src/inventory/sources/s3/ranges.js';
import { splitPoint } from '../../../../src/inventory/sources/s3/split-point.js';
import { listTurn } from '../../../../src/inventory/sources/s3/turn.js';
import { compareKeys } from '../../../../src/storage/listing/entries.js';
import type { ListPage, Page, PageRequest } from '../../../../src/storage/listing/page.js';
import { scanPage } from '../../../../src/storage/listing/parse-page.js';
import { firstIndex, type Keys, SHAPES } from '../../../support/key-shapes.js';
import { byteOrder, folderOrder } from '../../../support/s3-stand-in.js';

const RUNS = { seed: 4, numRuns: 150 };

const key = fc.string({
  unit: fc.constantFrom(...'ab019/./- \u0001é語\ud7ff\ue000\uffff😀\u{10ffff}'),
  minLength: 1,
  maxLength: 6,
});
const manyKeys = fc.uniqueArray(key, { maxLength: 400, size: 'max' });
const circumstances = fc.record({
  pageSize: fc.integer({ min: 1, max: 6 }),
  slots: fc.integer({ min: 1, max: 12 }),
  requestsPerTurn: fc.integer({ min: 1, max: 200 }),
  delays: fc.infiniteStream(fc.nat(40), { noHistory: true }),
});
type Circumstances = typeof circumstances extends fc.Arbitrary<infer T> ? T : never;

function pageOf(keys: Keys, compare: typeof byteOrder, pageSize: number, request: PageRequest): Page {
  const after = request.bookmark?.token ?? request.startAfter ?? '';
  const start = firstIndex(keys.length, (i) => compare(keys.at(i) as string, after) > 0);
  const end = Math.min(keys.length, start + (request.maxKeys ?? pageSize));
  const names = Array.from({ length: end - start }, (_, i) => keys.at(start + i));
  const xml = `${names.map((name) => `<Contents><Key>${name}</Key></Contents>`).join('')}</ListBucketResult>`;
  const { entries } = scanPage(
    Buffer.from(`<ListBucketResult><IsTruncated>false</IsTruncated>${xml}`),
    false,
  );
  return { entries, next: end < keys.length ? { token: keys.at(end - 1) as string } : undefined };
}

async function listInTurns(answer: (request: PageRequest) => Page, given: Circumstances) {
  const listed: string[] = [];
  const covered: Region[] = [];
  let requests = 0;
  const delay = async () => {
    for (let ticks = given.delays.next().value; ticks > 0; ticks--) await null;
  };
  const list: ListPage = async (request) => {
    requests++;
    await delay();
    const page = answer(request);
    await delay();
    return page;
  };
  for (let unread = [WHOLE_BUCKET]; unread.length > 0; ) {
    const limit = requests + given.requestsPerTurn;
    const open = unread.map(openRange);
    const ranges = await listTurn(open, {
      list,
      emit: async (entries) => void listed.push(...entries.keys()),
      allVersions: false,
      serial: open[0]?.cursor?.serial ?? false,
      slots: () => given.slots,
      isOver: () => requests >= limit,
    });
    const regions = regionsOf(ranges);
    covered.push(...regions.covered);
    unread = regions.unread;
    expect(regions.covered.length).toBeLessThanOrEqual(unread.length + open.length);
    expect(tilesWholeBucket([...covered, ...unread])).toBe(true);
  }
  return { listed: listed.sort(), requests };
}

test('keys compare as their UTF-8 bytes do', () => {
  fc.assert(
    fc.property(key, key, (a, b) => compareKeys(a, b) === byteOrder(a, b)),
    { ...RUNS, numRuns: 5000 },
  );
});

test('a split point is inside its range, keeps the common prefix, and is a key that any store accepts', () => {
  const prefix = fc.constantFrom('', 'logs/2024/', 'é'.repeat(500));
  let found = 0;
  fc.assert(
    fc.property(
      prefix,
      fc.uniqueArray(key, { minLength: 3 }),
      fc.nat(20),
      fc.boolean(),
      (start, names, misses, open) => {
        const keys = names.map((name) => start + name).sort(byteOrder);
        const alphabet: Alphabet = [];
        for (const each of keys) learnKey(alphabet, each);
        const [first, last] = keys as [string, string];
        const ceiling = open ? null : (keys.at(-1) as string);
        const point = splitPoint(alphabet, { first, last, ceiling, misses });
        if (point === undefined) return;
        found++;
        expect(byteOrder(last, point)).toBe(-1);
        if (ceiling !== null) expect(byteOrder(point, ceiling)).toBe(-1);
        if (ceiling !== null) expect(point.startsWith(start)).toBe(true);
        expect(point).not.toMatch(/[\p{Cc}\p{Cs}\uffff]/u);
        expect(Buffer.byteLength(point)).toBeLessThanOrEqual(1024);
      },
    ),
    { ...RUNS, numRuns: 1000 },
  );
  expect(found).toBeGreaterThan(200);
});

test('every key is listed once, for at most a quarter more requests than serial paging', async () => {
  await fc.assert(
    fc.asyncProperty(manyKeys, circumstances, async (names, given) => {
      const keys = names.toSorted(byteOrder);
      const { listed, requests } = await listInTurns(
        (r) => pageOf(keys, byteOrder, given.pageSize, r),
        given,
      );
      expect(listed).toEqual(names.toSorted());
      expect(requests).toBeLessThanOrEqual(1.25 * Math.max(1, Math.ceil(keys.length / given.pageSize)));
    }),
    RUNS,
  );
});

test('while other keys come and go, even at boundaries, a lasting key is listed once and no key twice', async () => {
  await fc.assert(
    fc.asyncProperty(manyKeys, circumstances, async (names, given) => {
      const lasting = names.filter((_, i) => i % 2 === 0);
      const late = new Set(names.filter((_, i) => i % 4 === 1));
      const passing = new Set(names.filter((_, i) => i % 4 === 3));
      const keys = names.filter((name) => !late.has(name)).sort(byteOrder);
      const { listed } = await listInTurns((request) => {
        const page = pageOf(keys, byteOrder, given.pageSize, request);
        // A page's first key is the one that may become a boundary.
        const first = page.entries.at(0)?.key ?? '';
        if (passing.has(first)) keys.splice(keys.indexOf(first), 1);
        const [added] = late;
        if (added !== undefined && late.delete(added)) {
          keys.splice(
            firstIndex(keys.length, (i) => byteOrder(keys[i] as string, added) > 0),
            0,
            added,
          );
        }
        return page;
      }, given);
      expect(listed).toEqual([...new Set(listed)]);
      expect(lasting.filter((name) => !listed.includes(name))).toEqual([]);
    }),
    RUNS,
  );
});

test.each([
  ['folders first', folderOrder],
  ['UTF-16', (a: string, b: string) => Number(a > b) - Number(a < b)],
])('a store that sorts by %s gives every key once, or is caught', async (_, compare) => {
  const outcomes = { exact: 0, caught: 0 };
  // Among plain keys, a few odd ones make the disorder rare and late, as it is in a real bucket.
  const plain = Array.from({ length: 300 }, (_, i) => `${'019ab語'[i % 6]}${i}`);
  const stem = fc.constantFrom(...plain);
  const odd = fc.uniqueArray(stem, { maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(odd, circumstances, async (stems, given) => {
      const names = [...plain, ...stems.flatMap((s) => [`${s}/x`, `${s}.txt`, `${s}😀`, `${s}ｆ`])];
      const keys = names.toSorted(compare);
      try {
        const { listed } = await listInTurns((r) => pageOf(keys, compare, given.pageSize, r), given);
        expect(listed).toEqual(names.toSorted());
        outcomes.exact++;
      } catch (error) {
        if (!(error instanceof DisorderError)) throw error;
        outcomes.caught++;
      }
    }),
    RUNS,
  );
  expect(Math.min(outcomes.exact, outcomes.caught)).toBeGreaterThan(10);
});

test('disorder that lies wholly in the gap before a boundary is caught', async () => {
  // The left range ends on seeing foo/1, and the right begins at foo.txt: neither sees keys descend.
  const keys = ['a', 'foo/1', 'foo/2', 'foo.txt', 'z'];
  const listing = listTurn([{ from: null, end: 'foo.txt', finished: false }], {
    list: async (request) => pageOf(keys, folderOrder, 2, request),
    emit: async () => {},
    allVersions: false,
    serial: false,
    slots: () => 1,
    isOver: () => false,
  });
  await expect(listing).rejects.toThrow(DisorderError);
});

describe.each(Object.entries(SHAPES))('%s keys', (_, shape) => {
  test('spread out: 5,000 pages take under a twelfth as many round trips', async () => {
    const keys = shape(100_000);
    const pending: (() => void)[] = [];
    const listed: string[] = [];
    let done = false;
    const listing = listTurn([openRange(WHOLE_BUCKET)], {
      list: (request) =>
        new Promise((resolve) => pending.push(() => resolve(pageOf(keys, compareKeys, 20, request)))),
      emit: async (entries) => void listed.push(...entries.keys()),
      allVersions: false,
      serial: false,
      slots: () => 24,
      isOver: () => false,
    }).finally(() => {
      done = true;
    });
    let roundTrips = 0;
    for (; !done; roundTrips++) {
      for (const answer of pending.splice(0)) answer();
      await new Promise(setImmediate);
    }
    await listing;
    expect([listed.length, new Set(listed).size]).toEqual([keys.length, keys.length]);
    expect(roundTrips).toBeLessThan(5000 / 12);
  });
});
