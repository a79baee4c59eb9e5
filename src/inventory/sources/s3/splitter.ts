import { firstIndex } from '../../../base/first-index.js';
import { compareKeys, type Entries } from '../../../storage/listing/entries.js';
import type { Page } from '../../../storage/listing/page.js';
import { keysOf, type Landmark } from '../../job/landmarks.js';
import type { ListingHints } from '../../job/source.js';
import { Alphabet } from './alphabet.js';
import { type Estimate, type Gap, KeyPath } from './key-path.js';
import { lastKeyOf, type Range, splitRange } from './ranges.js';

/** What is known of the keys that a range has yet to list. */
interface Outlook {
  path: KeyPath;
  /** No key is expected after this. */
  ceiling: string | null;
  /** The strings that probes in flight start after, in order. */
  probes: string[];
  /** How many landmarks it has passed, and how many keys it has listed since the last of them. */
  landmarks: number;
  keysSinceLandmark: number;
  /** Its best place for a probe, until something changes. Null if it has none. */
  offer?: Offer | null;
}

interface Offer {
  startAfter: string;
  /** About how many keys lie in the gap that it would split. */
  keys: number;
}

/** A job may make this many requests more than serial paging, and this share more. */
const SPARE_REQUESTS = 200;
const SPARE_A_PAGE = 0.3;
/** A bucket that has not yet taken this many pages or this long is paged serially, unless it is known to be large. */
const SERIAL_START = { pages: 8, ms: 1000 };
/** Landmarks are out of date where a range lists this many pages more than they promised. */
const SURPRISING_PAGES = 3;
/** A gap of fewer pages would be done before help arrived. A guess may be far too low, and so needs less. */
const LEAST_PAGES = { byLandmarks: 4, byGuess: 2 };
const MAX_KEY_BYTES = 1024;
/** A store may refuse these, or fail to echo them in XML. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u;

/**
 * Decides where to probe: to ask for the page after some string, whose first key can then split a range. Its choices
 * affect only speed, since a range is always split at a key that the store has just listed.
 */
export class Splitter {
  private readonly alphabet = new Alphabet();
  /** Of the unfinished ranges that have listed a key. */
  private readonly outlooks = new Map<Range, Outlook>();
  private readonly landmarks: Landmark[];
  private readonly keysALandmark: number;
  /** A probe takes one, since it costs at most one request more than serial paging would. */
  private spareRequests: number;
  private readonly began = performance.now();
  private serialPagesLeft: number;
  private pageKeys = 1;
  private inFlight = 0;

  constructor(
    private readonly prefix: string,
    { landmarks, spareRequests = SPARE_REQUESTS }: ListingHints,
    isFirstTurn: boolean,
  ) {
    // Asked to start after a string outside the prefix, SeaweedFS lists keys that are outside it too.
    this.landmarks = landmarks.filter(([key]) => key.startsWith(prefix));
    this.spareRequests = spareRequests;
    this.serialPagesLeft = isFirstTurn && this.landmarks.length === 0 ? SERIAL_START.pages : 0;
    this.keysALandmark = keysOf(this.landmarks) / Math.max(1, this.landmarks.length);
  }

  /** For the next turn. */
  get hints(): ListingHints {
    return { landmarks: this.landmarks, spareRequests: this.spareRequests };
  }

  /** Learns from a page that the range has moved past, of which `own` was its share. */
  observe(range: Range, { entries, next }: Page, own: Entries): void {
    this.serialPagesLeft--;
    this.pageKeys = Math.max(this.pageKeys, entries.length);
    // The request that reaches the next range has been paid for in full, though only its overlap was wasted.
    const earned = range.finished ? (1 + SPARE_A_PAGE) * (own.length / this.pageKeys) : SPARE_A_PAGE;
    if (next) this.spareRequests += earned;
    if (own.length > 0) this.moveOutlook(range, own);
    if (range.finished) this.outlooks.delete(range);
  }

  /** The string to start after, which must be given to `settle`. Undefined if no probe is worth its cost just now. */
  nextProbe(): string | undefined {
    if (this.serialPagesLeft > 0 && performance.now() - this.began < SERIAL_START.ms) return undefined;
    // Each answer improves the next guesses, so the spare requests are spent over several round trips.
    if (this.spareRequests < 1 || this.inFlight > 8 + this.spareRequests / 7) return undefined;
    let best: Outlook | undefined;
    for (const [range, outlook] of this.outlooks) {
      if (outlook.offer === undefined) outlook.offer = this.bestOffer(range, outlook);
      if (outlook.offer && outlook.offer.keys > (best?.offer?.keys ?? 0)) best = outlook;
    }
    if (!best?.offer) return undefined;
    const { startAfter } = best.offer;
    best.probes = [...best.probes, startAfter].sort(compareKeys);
    best.offer = undefined;
    this.spareRequests--;
    this.inFlight++;
    return startAfter;
  }

  /** If a probe's page starts in what a range has left, splits that off. The page is then the new range's first. */
  settle(startAfter: string, page: Page | undefined): Range | undefined {
    this.inFlight--;
    const [range, outlook] = [...this.outlooks].find(([, { probes }]) => probes.includes(startAfter)) ?? [];
    // The range has got there by itself.
    if (!range || !outlook) return undefined;

    const key = page?.entries.at(0)?.key;
    if (!page || (key === undefined ? page.next : !isBefore(startAfter, key))) {
      // Nothing was learnt, and so the same probe is not offered again before the range's next page.
      outlook.probes = outlook.probes.filter((probe) => probe !== startAfter);
      outlook.offer = null;
      return undefined;
    }
    const { ceiling, probes } = outlook;
    outlook.probes = probes.filter((probe) => isBefore(probe, startAfter));
    outlook.ceiling = startAfter;
    outlook.offer = undefined;
    // A last page is too little for a range. And MinIO can end a listing early that began after a given string.
    if (key === undefined || !page.next) return undefined;
    if (!isBefore(lastKeyOf(range), key) || !isBefore(key, range.end)) return undefined;
    const rest = splitRange(range, key);
    this.outlooks.set(rest, { ...outlook, path: outlook.path.copy(), ceiling, probes });
    return rest;
  }

  private moveOutlook(range: Range, own: Entries): void {
    const before = this.outlooks.get(range);
    const path = before?.path ?? new KeyPath(this.alphabet, this.prefix);
    path.follow(own);
    const last = lastKeyOf(range);
    const landmarks = this.landmarksUpTo(last);
    this.outlooks.set(range, {
      path,
      ceiling: before && isBefore(last, before.ceiling) ? before.ceiling : range.end,
      probes: before?.probes.filter((probe) => isBefore(last, probe)) ?? [],
      landmarks,
      keysSinceLandmark: before?.landmarks === landmarks ? before.keysSinceLandmark + own.length : 0,
    });
  }

  /** The middle of the largest gap between the range's last key, its probes and its ceiling. */
  private bestOffer(range: Range, outlook: Outlook): Offer | null {
    const { path, probes, ceiling, keysSinceLandmark } = outlook;
    const { pageKeys } = this;
    const mustGuess =
      this.landmarks.length === 0 || keysSinceLandmark > this.keysALandmark + SURPRISING_PAGES * pageKeys;
    let best: Offer | null = null;
    for (const [index, from] of [lastKeyOf(range), ...probes].entries()) {
      const gap = { from, to: probes[index] ?? ceiling };
      const consider = ({ keys, pointAfter }: Estimate, weight: number, least: number): void => {
        if (keys * weight <= (best?.keys ?? least * pageKeys)) return;
        const startAfter = pointAfter(keys / 2);
        if (startAfter !== undefined && canProbe(gap, startAfter)) best = { startAfter, keys: keys * weight };
      };
      consider(this.landmarksIn(gap), 1, LEAST_PAGES.byLandmarks);
      // A gap after a probe counts for less, since that probe may show it to be empty.
      if (mustGuess) consider(path.estimate(gap, pageKeys), index === 0 ? 1 : 2 / 3, LEAST_PAGES.byGuess);
    }
    return best;
  }

  private landmarksIn({ from, to }: Gap): Estimate {
    const { landmarks, keysALandmark } = this;
    const first = this.landmarksUpTo(from);
    const end = to === null ? landmarks.length : this.landmarksUpTo(to);
    return {
      keys: (end - first) * keysALandmark,
      pointAfter: (keys) => landmarks[first + Math.max(0, Math.ceil(keys / keysALandmark) - 1)]?.[0],
    };
  }

  private landmarksUpTo(key: string): number {
    return firstIndex(this.landmarks.length, (i) => isBefore(key, this.landmarks[i]?.[0] ?? null));
  }
}

function canProbe({ from, to }: Gap, point: string): boolean {
  const isAccepted = !UNSAFE.test(point) && Buffer.byteLength(point) <= MAX_KEY_BYTES;
  return isAccepted && isBefore(from, point) && isBefore(point, to);
}

function isBefore(key: string, limit: string | null): boolean {
  return limit === null || compareKeys(key, limit) < 0;
}
