// The range that the URL names, and how it is cut into periods.
import { checkZone, parseAge, parseTime } from '../../src/base/times.js';
import { DAY, HOUR, startOf } from '../../src/base/zones.js';
import { periodsOver } from '../../src/counters/query/periods.js';
import { PERIODS, type Period } from '../../src/counters/query/types.js';
import { sliceOf } from '../../src/counters/slices.js';
import { href, parameters, type Query } from '../address.js';
import { formatClock, formatDay, localTime } from '../format.js';
import { zone } from '../zones.js';

/** In epoch milliseconds. `until` is not included, and is infinite if the range has no end. */
export interface Span {
  since: number;
  until: number;
}

/** The span whose counts a page shows, which ends no later than now. */
export interface Timeline extends Span {
  every: Period;
  /** The periods that give a chart of a readable number of bars. */
  choices: Period[];
  /** The start and end of each period. Those at the ends may reach beyond the span. */
  periods: Span[];
  /** Whether the range reaches the present. */
  isLive: boolean;
  /** Whether it differs from the range, whose times are finer than the counts. */
  isRounded: boolean;
  sliceSeconds: number;
  /** What to ask the server for. */
  range: Query;
}

const MOST_BARS = 750;
const LENGTHS = { hour: HOUR, day: DAY, week: 7 * DAY, month: 30 * DAY };
/** The longest range that is cut into each period unless another is chosen. */
const USUAL_UP_TO = { slice: 6 * HOUR, hour: 8 * DAY, day: 120 * DAY, week: 800 * DAY, month: Infinity };

/** The URL's range as the command line takes it, so that both give the same figures. */
export function range(): { since: string; until?: string; tz: string } {
  // People copy the quotes of the command line's examples.
  const [since = '24h', until] = [parameters.since, parameters.until].map((text) =>
    text?.replaceAll('"', ''),
  );
  return { since, until, tz: zone() };
}

/** Another page of counters, over the same range. */
export function countersHref(query: Query = {}): string {
  return href('./', { ...query, ...range(), every: parameters.every });
}

/** Throws if the URL's times or zone cannot be read. */
export function spanOfRange(now = Date.now()): Span {
  const { since, until, tz } = range();
  const start = Math.max(0, parseTime(since, checkZone(tz), now));
  const end = until ? parseTime(until, tz, now) : Infinity;
  // From a day until the same day can only mean that day.
  if (end === start && start === startOf('day', start, tz))
    return { since: start, until: startOf('day', start, tz, 1) };
  if (until && end <= start) throw new Error('The range must end after it begins. Choose other dates.');
  return { since: start, until: end };
}

export function timelineNow(sliceSeconds: number): Timeline {
  const now = Date.now();
  const wanted = spanOfRange(now);
  const slice = sliceSeconds * 1000;
  const isAge = parseAge(range().since) !== undefined;
  const roundUp = (time: number): number => sliceOf(time + slice - 1, sliceSeconds);
  // A slice belongs, whole, to the range in which it starts. A range in which none starts shows the one around it.
  const startsNone = roundUp(wanted.since) >= Math.min(wanted.until, now) && wanted.since <= now;
  const since = isAge || startsNone ? sliceOf(wanted.since, sliceSeconds) : wanted.since;
  const until = Math.max(since, Math.min(wanted.until, now + 1));

  const choices = PERIODS.filter((period) => {
    const bars = (until - since) / (period === 'slice' ? slice : LENGTHS[period]);
    const isShortest = period === 'slice' || period === 'hour';
    return (bars >= 1 || isShortest) && (bars <= MOST_BARS || period === 'month');
  });
  const every =
    choices.find((period) => period === parameters.every) ??
    choices.find((period) => until - since <= USUAL_UP_TO[period] + slice) ??
    'month';
  const first = roundUp(since);
  const periods =
    every === 'slice'
      ? Array.from({ length: Math.ceil((until - first) / slice) }, (_, index) => {
          const start = first + index * slice;
          return { since: start, until: start + slice };
        })
      : periodsOver([[first, until]], every, zone()).map(([start, end]) => ({ since: start, until: end }));
  const isLive = wanted.since <= now && wanted.until > now;
  const isOffSlice = (time: number): boolean => time <= now && time % slice !== 0;
  return {
    since: first,
    until: wanted.until > now ? until : roundUp(until),
    every,
    choices,
    periods,
    isLive,
    isRounded: !isAge && (isOffSlice(wanted.since) || isOffSlice(wanted.until)),
    sliceSeconds,
    // An age goes by the server's clock, which may differ from ours.
    range: isAge ? range() : rangeOf({ since, until: wanted.until }),
  };
}

/** A span as parameters, in dates where it can be. */
export function rangeOf({ since, until }: Span): Query {
  const write = (time: number): string | undefined => {
    if (time === Infinity) return undefined;
    const local = localTime(time);
    const isDay = time === startOf('day', time, zone());
    return (isDay ? local.toISODate() : local.toISO({ suppressSeconds: true })) as string;
  };
  return { since: write(since), until: write(until), tz: zone() };
}

/** `28 Dec 2026`, `28 Dec 2026 – 3 Jan 2027` or `28 Dec 2026, 10:00 – 10:10`. */
export function formatSpan({ since, until }: Span): string {
  const isWholeDays = [since, until].every(
    (time) => time === Infinity || time === startOf('day', time, zone()),
  );
  const write = (time: number): string => `${formatDay(time)}, ${formatClock(time)}`;
  const start = isWholeDays ? formatDay(since) : write(since);
  if (until === Infinity) return `Since ${start}`;
  const isOneDay = formatDay(since) === formatDay(until - 1);
  if (isWholeDays) return isOneDay ? start : `${start} – ${formatDay(until - 1)}`;
  return `${start} – ${isOneDay ? formatClock(until) : write(until)}`;
}
