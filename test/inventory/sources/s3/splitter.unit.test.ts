// The splitter against a store in memory, whose answers arrive in any order.

import fc from 'fast-check';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { firstIndex } from '../../../../src/base/first-index.js';
import {
  keysOf,
  type Landmark,
  MOST_LANDMARKS,
  thinLandmarks,
} from '../../../../src/inventory/job/landmarks.js';
import { type Region, tilesWholeBucket, WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import type { ListingHints } from '../../../../src/inventory/job/source.js';
import { DisorderError, openRange, regionsOf } from '../../../../src/inventory/sources/s3/ranges.js';
import { Splitter } from '../../../../src/inventory/sources/s3/splitter.js';
import { listTurn } from '../../../../src/inventory/sources/s3/turn.js';
import { compareKeys } from '../../../../src/storage/listing/entries.js';
import type { ListPage, Page, PageRequest } from '../../../../src/storage/listing/page.js';
import { scanPage } from '../../../../src/storage/listing/parse-page.js';
import { type Keys, SHAPES } from '../../../support/key-shapes.js';
import { byteOrder, folderOrder } from '../../../support/s3-stand-in.js';

/** Shrinking a failure with hundreds of keys would take minutes. */
const RUNS = { seed: 4, numRuns: 150, endOnFailure: true };

const key = fc.string({
  unit: fc.constantFrom(...'ab019/./- \u0001é語\ud7ff\ue000\uffff😀\u{10ffff}'),
  minLength: 1,
  maxLength: 6,
});
const manyKeys = fc.uniqueArray(key, { maxLength: 400, size: 'max' });
/** Of another bucket, or of none: any strings, with any weights. */
const anyLandmarks = fc.array(
  fc.tuple(fc.oneof(key, fc.string({ unit: 'binary' })), fc.integer({ min: 1, max: 99 })),
  {
    maxLength: 60,
    size: 'max',
  },
);
const circumstances = fc.record({
  pageSize: fc.integer({ min: 1, max: 6 }),
  slots: fc.integer({ min: 1, max: 12 }),
  requestsPerTurn: fc.integer({ min: 1, max: 200 }),
  landmarks: fc.oneof(fc.constant([]), anyLandmarks.map(thinLandmarks)),
  delays: fc.infiniteStream(fc.nat(40), { noHistory: true }),
});
type Circumstances = typeof circumstances extends fc.Arbitrary<infer T> ? T : never;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['performance'] });
  return () => vi.useRealTimers();
});

/** A key that repeats has versions. They are numbered by their places, which bookmarks then name. */
function pageOf(keys: Keys, compare: typeof byteOrder, pageSize: number, request: PageRequest): Page {
  const { bookmark, startAfter = '' } = request;
  const isVersion = bookmark && keys.at(Number(bookmark.versionId)) === bookmark.token;
  const start = isVersion
    ? Number(bookmark.versionId) + 1
    : firstIndex(keys.length, (i) => compare(keys.at(i) as string, bookmark?.token ?? startAfter) > 0);
  const end = Math.min(keys.length, start + (request.maxKeys ?? pageSize));
  const xml = Array.from(
    { length: end - start },
    (_, i) => `<Version><Key>${keys.at(start + i)}</Key><VersionId>${start + i}</VersionId></Version>`,
  );
  const body = `<ListVersionsResult><IsTruncated>false</IsTruncated>${xml.join('')}</ListVersionsResult>`;
  const next = { token: keys.at(end - 1) as string, versionId: String(end - 1) };
  return { entries: scanPage(Buffer.from(body), true).entries, next: end < keys.length ? next : undefined };
}

/** `isKilled` says whether a turn is lost before it is saved. */
async function listInTurns(
  answer: (request: PageRequest) => Page,
  given: Circumstances,
  { prefix = '', allVersions = false, isKilled = (): boolean => false } = {},
) {
  const listed: string[] = [];
  const covered: Region[] = [];
  let hints: ListingHints = { landmarks: given.landmarks };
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
    const splitter = new Splitter(prefix, hints, covered.length === 0);
    const emitted: string[] = [];
    const ranges = await listTurn(open, {
      list,
      splitter,
      async emit(entries) {
        emitted.push(
          ...entries.keys().map((key, i) => (allVersions ? `${key} ${entries.at(i)?.versionId}` : key)),
        );
      },
      allVersions,
      serial: open[0]?.cursor?.serial ?? false,
      slots: () => given.slots,
      isOver: () => requests >= limit,
    });
    if (isKilled()) continue;
    const regions = regionsOf(ranges);
    listed.push(...emitted);
    covered.push(...regions.covered);
    [unread, hints] = [regions.unread, splitter.hints];
    expect(regions.covered.length).toBeLessThanOrEqual(unread.length + open.length);
    expect(tilesWholeBucket([...covered, ...unread])).toBe(true);
  }
  return { listed: listed.sort(), requests };
}

/** Lists pages of 20 keys, 24 at once. Every request takes the same virtual time. */
async function listInRoundTrips(keys: Keys, { landmarks = [] as Landmark[], ms = 50 } = {}) {
  const pending: (() => void)[] = [];
  const listed: string[] = [];
  const left: Landmark[] = [];
  const counts = { requests: 0, roundTrips: 0 };
  let done = false;
  const listing = listTurn([openRange(WHOLE_BUCKET)], {
    list: (request) =>
      new Promise((resolve) => pending.push(() => resolve(pageOf(keys, compareKeys, 20, request)))),
    splitter: new Splitter('', { landmarks }, true),
    async emit(entries) {
      listed.push(...entries.keys());
      left.push([listed.at(-1) as string, entries.length]);
    },
    allVersions: false,
    serial: false,
    slots: () => 24,
    isOver: () => false,
  }).finally(() => {
    done = true;
  });
  for (; !done; counts.roundTrips++) {
    vi.advanceTimersByTime(ms);
    counts.requests += pending.length;
    for (const answer of pending.splice(0)) answer();
    await new Promise(setImmediate);
  }
  await listing;
  expect([listed.length, new Set(listed).size]).toEqual([keys.length, keys.length]);
  return { ...counts, landmarks: thinLandmarks(left) };
}

test('keys compare as their UTF-8 bytes do', () => {
  fc.assert(
    fc.property(key, key, (a, b) => compareKeys(a, b) === byteOrder(a, b)),
    { ...RUNS, numRuns: 5000 },
  );
});

test('thinned landmarks are few and in order, and stand for nearly all the keys', () => {
  const given = Array.from({ length: 5000 }, (_, i): Landmark => [`${(i * 7919) % 5000}`, 1 + (i % 1000)]);
  const thinned = thinLandmarks(given);
  const keys = thinned.map(([key]) => key);
  expect(keys).toEqual(keys.toSorted());
  expect(keys.length).toBeLessThanOrEqual(MOST_LANDMARKS);
  expect(keys.length).toBeGreaterThan(MOST_LANDMARKS / 2);
  expect(keysOf(thinned) / keysOf(given)).toBeCloseTo(1, 2);
});

test('whatever the landmarks, every key is listed once, within the budget, by probes that any store accepts', async () => {
  const prefixes = fc.constantFrom('', 'logs/20', 'é'.repeat(505));
  const probes: string[] = [];
  await fc.assert(
    fc.asyncProperty(prefixes, manyKeys, circumstances, async (prefix, names, given) => {
      const keys = names.map((name) => prefix + name).sort(byteOrder);
      const answer = (request: PageRequest) => {
        if (request.startAfter !== undefined) probes.push(request.startAfter);
        return pageOf(keys, byteOrder, given.pageSize, request);
      };
      const { listed, requests } = await listInTurns(answer, given, { prefix });
      expect(listed).toEqual(keys.toSorted());
      expect(requests).toBeLessThanOrEqual(1.3 * Math.ceil(keys.length / given.pageSize) + 200);
    }),
    RUNS,
  );
  expect(probes.length).toBeGreaterThan(1000);
  expect(
    probes.filter((probe) => /[\p{Cc}\p{Cs}\uffff]/u.test(probe) || Buffer.byteLength(probe) > 1024),
  ).toEqual([]);
});

test('landmarks of another prefix bring no key from there, though SeaweedFS ignores the prefix after one', async () => {
  const keysIn = (folder: string) => Array.from({ length: 60 }, (_, i) => `${folder}/${i + 10}`);
  const [wanted, others] = [keysIn('logs'), keysIn('photos')];
  const answer = (request: PageRequest) => {
    const after = request.bookmark?.token ?? request.startAfter ?? 'logs/';
    return pageOf(after.startsWith('logs/') ? wanted : others, byteOrder, given.pageSize, request);
  };
  const [sample] = fc.sample(circumstances, { seed: RUNS.seed, numRuns: 1 }) as [Circumstances];
  const landmarks = others.map((key): Landmark => [key, 1]);
  const given = { ...sample, pageSize: 3, slots: 8, requestsPerTurn: 200, landmarks };
  expect((await listInTurns(answer, given, { prefix: 'logs/' })).listed).toEqual(wanted);
});

test('every version is listed once, though turns are killed and resumed', async () => {
  const kills = fc.array(fc.boolean(), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(manyKeys, circumstances, kills, async (names, given, killed) => {
      const keys = names.flatMap((name, i) => Array(i % 7 ? 1 : 1 + (i % 11)).fill(name)).sort(byteOrder);
      const outcomes = killed.values();
      const options = { allVersions: true, isKilled: () => outcomes.next().value ?? false };
      const { listed } = await listInTurns((r) => pageOf(keys, byteOrder, given.pageSize, r), given, options);
      expect(listed).toEqual(keys.map((name, i) => `${name} ${i}`).sort());
    }),
    { ...RUNS, numRuns: 60 },
  );
});

test.each<[string, (keys: string[], request: PageRequest) => PageRequest]>([
  ['ignores it', () => ({})],
  ['starts too early', (_, { startAfter }) => ({ startAfter: startAfter?.slice(0, 1) })],
  ['starts too late', (_, { startAfter }) => ({ startAfter: `${startAfter}\u{10ffff}` })],
  ['finds nothing after it', (keys) => ({ startAfter: keys.at(-1) })],
  ['refuses it', () => expect.unreachable()],
])(
  'given a place to start after, a store that %s still gives every key once, within the budget',
  async (_, misread) => {
    await fc.assert(
      fc.asyncProperty(manyKeys, circumstances, async (names, given) => {
        const keys = names.toSorted(byteOrder);
        const { listed, requests } = await listInTurns(
          (r) => pageOf(keys, byteOrder, given.pageSize, r.startAfter ? misread(keys, r) : r),
          given,
        );
        expect(listed).toEqual(names.toSorted());
        expect(requests).toBeLessThanOrEqual(1.3 * Math.ceil(keys.length / given.pageSize) + 200);
      }),
      { ...RUNS, numRuns: 20 },
    );
  },
);

test('a store that says, as MinIO can, that the page after a string is its last still gives every key once', async () => {
  let earlyEnds = 0;
  await fc.assert(
    fc.asyncProperty(manyKeys, circumstances, async (names, given) => {
      const keys = names.toSorted(byteOrder);
      const { listed } = await listInTurns((request) => {
        const page = pageOf(keys, byteOrder, given.pageSize, request);
        return request.startAfter && page.next && ++earlyEnds % 2 ? { entries: page.entries } : page;
      }, given);
      expect(listed).toEqual(names.toSorted());
    }),
    { ...RUNS, numRuns: 20 },
  );
  expect(earlyEnds).toBeGreaterThan(100);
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
    splitter: new Splitter('', { landmarks: [] }, true),
    emit: async () => {},
    allVersions: false,
    serial: false,
    slots: () => 1,
    isOver: () => false,
  });
  await expect(listing).rejects.toThrow(DisorderError);
});

test.each([
  [1, 5000],
  [8, 50],
])('a bucket of %i pages, each of which takes %i ms, costs no more than serial paging', async (pages, ms) => {
  expect(await listInRoundTrips(SHAPES['flat random'](20 * pages), { ms })).toMatchObject({
    requests: pages,
  });
});

test('a slow store is split from its second page on', async () => {
  const { roundTrips } = await listInRoundTrips(SHAPES['flat random'](20 * 30), { ms: 1000 });
  expect(roundTrips).toBeLessThan(12);
});

describe.each(Object.entries(SHAPES))('2,000 pages of %s keys', (_, shape) => {
  test('take under a fifteenth as many round trips, and a twentieth with the landmarks of that listing', async () => {
    const first = await listInRoundTrips(shape(40_000));
    expect(first.roundTrips).toBeLessThan(2000 / 15);
    const next = await listInRoundTrips(shape(40_000), first);
    expect(next.roundTrips).toBeLessThan(2000 / 20);
    expect(next.requests).toBeLessThanOrEqual(1.05 * 2000);
  });
});

test.each([
  ['of another bucket', SHAPES['non-ASCII'](10_000)],
  ['from when the bucket had its first tenth', { ...SHAPES['deep tree'](40_000), length: 4000 }],
])('landmarks %s cost little speed', async (_, earlier) => {
  const { roundTrips } = await listInRoundTrips(SHAPES['deep tree'](40_000), await listInRoundTrips(earlier));
  expect(roundTrips).toBeLessThan(2000 / 14);
});
