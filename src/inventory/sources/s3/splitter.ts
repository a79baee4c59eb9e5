import { compareKeys } from '../../../storage/listing/entries.js';
import type { Page } from '../../../storage/listing/page.js';
import { type Alphabet, learnKey } from './alphabet.js';
import { lastKeyOf, type Range, splitRange } from './ranges.js';
import { type Outlook, splitPoint } from './split-point.js';

/** A request for the page after a guessed string, to find a key at which a range can be split. */
export interface Probe {
  range: Range;
  startAfter: string;
}

/** A probe costs at most one request more than serial paging would, so this bounds the excess at a quarter. */
const PAGES_PER_PROBE = 4;

/**
 * Decides where to look for work, from what pages have shown so far. Its guesses affect only speed: a
 * range is always split at a key that the store listed.
 */
export class Splitter {
  private readonly alphabet: Alphabet = [];
  private readonly outlooks = new WeakMap<Range, Outlook>();
  /** Ranges that have listed a page since they were last considered, longest waiting first. */
  private readonly candidates = new Set<Range>();
  private readonly probing = new Set<Range>();
  /** Pages listed and not yet spent on probes. It starts in debt, so that a small bucket is never probed. */
  private credit = -PAGES_PER_PROBE;

  /** Learns from a page after which the range has more to list. */
  observe(range: Range, { entries }: Page): void {
    const first = entries.at(0)?.key;
    const last = entries.at(-1)?.key;
    if (first === undefined || last === undefined) return;
    learnKey(this.alphabet, first);
    learnKey(this.alphabet, last);
    const { ceiling = null, misses = 0 } = this.outlooks.get(range) ?? {};
    const stillAhead = ceiling !== null && compareKeys(last, ceiling) < 0;
    this.outlooks.set(range, { first, last, ceiling: stillAhead ? ceiling : range.end, misses });
    this.candidates.add(range);
    this.credit++;
  }

  /** Undefined if no range is worth a probe, or too many have been spent. Each must be given to `settle`. */
  nextProbe(): Probe | undefined {
    if (this.credit < PAGES_PER_PROBE) return undefined;
    for (const range of this.candidates) {
      if (this.probing.has(range)) continue;
      this.candidates.delete(range);
      const startAfter = range.finished ? undefined : splitPoint(this.alphabet, this.outlookOf(range));
      if (startAfter === undefined) continue;
      this.credit -= PAGES_PER_PROBE;
      this.probing.add(range);
      return { range, startAfter };
    }
    return undefined;
  }

  /** If the probe's page starts in what its range has left, splits that off. The page is then the new range's first. */
  settle({ range, startAfter }: Probe, page: Page | undefined): Range | undefined {
    this.probing.delete(range);
    const key = page?.entries.at(0)?.key;
    const saysNothing = !page || (key === undefined && page.next !== undefined);
    const overtaken = key !== undefined && compareKeys(key, lastKeyOf(range)) <= 0;
    if (range.finished || saysNothing || overtaken) return undefined;

    const outlook = this.outlookOf(range);
    if (key === undefined || (range.end !== null && compareKeys(key, range.end) >= 0)) {
      this.outlooks.set(range, { ...outlook, ceiling: startAfter, misses: outlook.misses + 1 });
      return undefined;
    }
    const rest = splitRange(range, key);
    const misses = Math.max(0, outlook.misses - 1);
    this.outlooks.set(range, { ...outlook, ceiling: startAfter, misses });
    this.outlooks.set(rest, { ...outlook, misses });
    return rest;
  }

  private outlookOf(range: Range): Outlook {
    return this.outlooks.get(range) as Outlook;
  }
}
