// Periods are cut here rather than in SQL, so that no result depends on the database's zone or zone files.
import { HOUR, offsetAt, startOf } from '../../base/zones.js';
import type { Span } from './scope.js';
import type { Period } from './types.js';

/** The periods in `zone` that overlap the spans, which are in order. */
export function periodsOver(spans: Span[], unit: Exclude<Period, 'slice'>, zone: string): Span[] {
  const periods: Span[] = [];
  for (const [from, to] of spans) {
    const covered = periods.at(-1)?.[1] ?? -Infinity;
    let start =
      from <= covered ? covered : unit === 'hour' ? hourAround(from, zone)[0] : startOf(unit, from, zone);
    while (start < to) {
      const end = unit === 'hour' ? hourAround(start, zone)[1] : startOf(unit, start, zone, 1);
      if (end > from) periods.push([start, end]);
      start = end;
    }
  }
  return periods;
}

/** An hour is cut short where the clocks change within it, as on Lord Howe Island. A repeated hour is two. */
function hourAround(time: number, zone: string): Span {
  const offset = offsetAt(time, zone);
  const start = Math.floor((time + offset) / HOUR) * HOUR - offset;
  /** The farthest moment on the way to `limit` that has the same offset. */
  const reach = (limit: number): number => {
    if (offsetAt(limit, zone) === offset) return limit;
    let [same, other] = [time, limit];
    while (Math.abs(other - same) > 1) {
      const middle = Math.floor((same + other) / 2);
      if (offsetAt(middle, zone) === offset) same = middle;
      else other = middle;
    }
    return same;
  };
  return [reach(start), reach(start + HOUR - 1) + 1];
}

/** Some time to read from one rollup, or slice by slice if `seconds` is 0. */
interface Stretch {
  seconds: number;
  from: number;
  to: number;
}

/** Covers each span exactly and in order, with the longest rollups that fit in it. `lengths` are in seconds, longest first. */
export function coverWithRollups(spans: Span[], lengths: readonly number[]): Stretch[] {
  const cover: Stretch[] = [];
  const take = (seconds: number, from: number, to: number): void => {
    const last = cover.at(-1);
    if (last?.seconds === seconds && last.to === from) last.to = to;
    else cover.push({ seconds, from, to });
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
