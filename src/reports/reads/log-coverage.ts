// The time that logs cover. A log does not say where it begins and ends, so this goes by its silences.
import { DAY, HOUR } from '../../base/zones.js';

/** Epoch milliseconds. */
export type Span = [from: number, to: number];

/** For each hour with any request, the times of the first and the last. Adding a request again changes nothing. */
export class Coverage {
  readonly #hours = new Map<number, Span>();

  constructor(spans: Span[] = []) {
    for (const time of spans.flat()) this.add(time);
  }

  add(time: number): void {
    const hour = Math.floor(time / HOUR);
    const span = this.#hours.get(hour);
    if (!span) this.#hours.set(hour, [time, time]);
    else if (time > span[1]) span[1] = time;
    else if (time < span[0]) span[0] = time;
  }

  /** In order. */
  get spans(): Span[] {
    return [...this.#hours.values()].sort(([a], [b]) => a - b);
  }
}

/**
 * The silences between `from` and `to` that suggest a missing log: those that hold a whole day in UTC, or are far
 * longer than is usual in these logs. With `maxSilence`, those that are longer than that.
 */
export function findHoles(spans: Span[], [from, to]: Span, maxSilence?: number): Span[] {
  const since = (time: number): Span[] => spans.filter(([first, last]) => last >= time && first <= to);
  // In a day or two alone, a hole would pass for what is usual.
  const limit = silenceLimit(silencesOf(since(Math.min(from, to - 7 * DAY))));
  const isHole = ([start, end]: Span): boolean =>
    maxSilence === undefined ? end - start >= limit || holdsWholeDay(start, end) : end - start > maxSilence;
  // A silence at either end is judged by its part within the time asked about.
  return silencesOf([[from, from], ...since(from), [to, to]]).filter(isHole);
}

function silencesOf(spans: Span[]): Span[] {
  return spans.slice(1).map(([next], index) => [(spans[index] as Span)[1], next]);
}

/**
 * What is usual is the longest silence of a median day, such as its night. A missing hourly file makes a silence of an
 * hour or more, and a missing daily file adds about 24 hours to the night.
 */
function silenceLimit(silences: Span[]): number {
  const longest = new Map<number, number>();
  for (const [start, end] of silences) {
    const day = Math.floor(end / DAY);
    longest.set(day, Math.max(longest.get(day) ?? 0, end - start));
  }
  const usual = [...longest.values()].sort((a, b) => a - b)[Math.floor(longest.size / 2)] ?? 0;
  return Math.max(HOUR, Math.min(3 * usual, usual + 20 * HOUR));
}

function holdsWholeDay(start: number, end: number): boolean {
  return Math.floor(end / DAY) - Math.floor(start / DAY) > 1;
}

export function describeSpan([from, to]: Span): string {
  const minute = (time: number): string => `${new Date(time).toISOString().slice(0, 16)}Z`;
  return `${minute(from)} to ${minute(to)}`;
}
