import type { Entries, EntryId } from '../../../storage/listing/entries.js';
import { compareKeys } from '../../../storage/listing/entries.js';
import type { Bookmark, Page } from '../../../storage/listing/page.js';
import { type KeyRange, keyRegion, type Region } from '../../job/regions.js';

/** A place between two pages of the store's listing. */
interface Cursor {
  bookmark: Bookmark;
  /** The last entry listed before it. */
  last?: EntryId;
  /** The store has been caught out of byte order, so its listing is followed and never split. */
  serial: boolean;
}

/**
 * A stretch of the store's own listing, followed page by page up to the key at which the next one begins.
 * As a region's boundary, a cursor or such a key is written in JSON.
 */
export interface Range {
  /** The boundary at which it began this turn. */
  from: string | null;
  /** Absent before the first page of the bucket. */
  cursor?: Cursor;
  /** The first key that is not its own. */
  end: string | null;
  finished: boolean;
}

/** The store does not list in byte order, and so ranges may overlap or leave gaps. */
export class DisorderError extends Error {}

/** Regions that are left to read always begin at a cursor or at the start of the bucket. */
export function openRange({ keys: { from, to } }: Region): Range {
  const cursor = from === null ? undefined : (JSON.parse(from) as Cursor);
  return { from, cursor, end: to === null ? null : (JSON.parse(to) as string), finished: false };
}

/** Ends `range` before a key that the store has listed, and returns the rest of it, which starts there. */
export function splitRange(range: Range, key: string): Range {
  const rest = { from: JSON.stringify(key), end: range.end, finished: false };
  range.end = key;
  return rest;
}

export function lastKeyOf(range: Range): string {
  return range.cursor?.last?.key ?? '';
}

/** A page without what the store has listed again from before it, as SeaweedFS does in a versioned bucket. */
export function withoutRepeats(range: Range, page: Page): Page {
  const last = range.cursor?.last;
  const repeat = last ? page.entries.indexOf(last.key, last.versionId) : -1;
  return repeat < 0 ? page : { ...page, entries: page.entries.slice(repeat + 1) };
}

/** Whether a page ascends from where the range stands. Only versions of one key may repeat it. */
export function continuesInOrder(range: Range, { entries }: Page, allVersions: boolean): boolean {
  const descends = (order: number): boolean => order > 0 || (order === 0 && !allVersions);
  const first = entries.at(0);
  if (first && descends(compareKeys(lastKeyOf(range), first.key))) return false;
  return entries.findIndex((index) => index > 0 && descends(entries.compare(index - 1, index))) < 0;
}

/** Moves the range past its next page, and returns the entries that are its own. */
export function advance(range: Range, { entries, next }: Page, serial: boolean): Entries {
  const last = entries.at(-1) ?? range.cursor?.last;
  if (range.end !== null && last && compareKeys(last.key, range.end) >= 0) {
    range.finished = true;
    return entries.slice(0, entries.indexFrom(range.end));
  }
  if (next) range.cursor = { bookmark: next, last, serial };
  else range.finished = true;
  return entries;
}

/** What the ranges have listed, with neighbours joined, and what they have not. */
export function regionsOf(ranges: Range[]): { covered: Region[]; unread: Region[] } {
  const covered = new Map<string | null, KeyRange['to']>();
  const unread: Region[] = [];
  for (const { from, cursor, end, finished } of ranges) {
    const to = end === null ? null : JSON.stringify(end);
    const reached = cursor ? JSON.stringify(cursor) : null;
    if (finished) covered.set(from, to);
    else {
      if (reached !== from) covered.set(from, reached);
      unread.push(keyRegion(reached, to));
    }
  }
  for (let [from, to] of covered) {
    while (to !== null && covered.has(to)) {
      const further = covered.get(to) ?? null;
      covered.delete(to);
      to = further;
    }
    covered.set(from, to);
  }
  return { covered: Array.from(covered, ([from, to]) => keyRegion(from, to)), unread };
}
