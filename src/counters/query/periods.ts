// Periods are cut here rather than in SQL, so that no result depends on the database's zone or zone files.
import { DateTime } from 'luxon';
import type { Span } from './scope.js';
import type { Period } from './types.js';

/** The periods in `zone` that overlap the spans, which are in order. */
export function periodsOver(spans: Span[], unit: Exclude<Period, 'slice'>, zone: string): Span[] {
  const periods: Span[] = [];
  for (const [from, to] of spans) {
    const covered = periods.at(-1)?.[1] ?? -Infinity;
    let start = from <= covered ? DateTime.fromMillis(covered, { zone }) : startOf(from, unit, zone);
    while (start.toMillis() < to) {
      const later = start.plus({ [unit]: 1 });
      const rounded = later.startOf(unit);
      // Where clocks go back by half an hour, rounding down leads to the same hour again.
      const end = rounded > start ? rounded : later;
      periods.push([start.toMillis(), end.toMillis()]);
      start = end;
    }
  }
  return periods;
}

function startOf(time: number, unit: Exclude<Period, 'slice'>, zone: string): DateTime {
  return DateTime.fromMillis(time, { zone }).startOf(unit);
}

/**
 * Covers each span exactly, with the longest rollup periods that fit inside it. `lengths` are in seconds, longest
 * first. The result has the spans to read at each length, and under 0 the rest, to be read slice by slice.
 */
export function coverWithRollups(spans: Span[], lengths: readonly number[]): Map<number, Span[]> {
  const cover = new Map<number, Span[]>();
  const take = (seconds: number, from: number, to: number): void => {
    const taken = cover.get(seconds) ?? [];
    cover.set(seconds, taken);
    const last = taken.at(-1);
    if (last?.[1] === from) last[1] = to;
    else taken.push([from, to]);
  };
  const visit = (from: number, to: number, level: number): void => {
    if (from >= to) return;
    const seconds = lengths[level];
    if (seconds === undefined) {
      take(0, from, to);
      return;
    }
    const length = seconds * 1000;
    const first = Math.min(Math.ceil(from / length) * length, to);
    const last = Math.max(Math.floor(to / length) * length, first);
    visit(from, first, level + 1);
    if (first < last) take(seconds, first, last);
    visit(last, to, level + 1);
  };
  for (const [from, to] of spans) visit(from, to, 0);
  return cover;
}
