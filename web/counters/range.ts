// The range that the URL names, and how it is cut into bars.
import { Duration } from 'luxon';
import { checkZone, parseAge, parseTime } from '../../src/base/times.js';
import { periodsOver } from '../../src/counters/query/periods.js';
import type { Period } from '../../src/counters/query/types.js';
import { sliceOf } from '../../src/counters/slices.js';
import { parameters } from '../api.js';
import { localTime, zone } from '../format.js';
import type { ChartProps } from '../parts/chart.js';

export const PRESETS = ['1h', '6h', '24h', '7d', '30d', '1y'];

/** As the command line takes them, so that both give the same figures. */
export const range = { since: parameters.since ?? '24h', until: parameters.until, tz: zone };

export interface Timeline {
  every: Period;
  /** The start of each period. */
  times: number[];
  /** Whether the range reaches the present. */
  isLive: boolean;
  /** How many periods long it is. Those at its ends count in part. */
  length: number;
}

const HOUR = 3_600_000;
const MAX_SLICES = 400;
/** The longest range that is cut into each period. Beyond them it is months. */
const LONGEST = { hour: 8 * 24 * HOUR, day: 120 * 24 * HOUR, week: 800 * 24 * HOUR };

const FORMATS: Record<Period, Record<'short' | 'long', string>> = {
  slice: { short: 'HH:mm', long: 'ccc d LLL, HH:mm:ss' },
  hour: { short: 'ccc HH:mm', long: 'ccc d LLL, HH:mm ZZZZ' },
  day: { short: 'd LLL', long: 'ccc d LLL yyyy' },
  week: { short: 'd LLL', long: "'Week of' d LLL yyyy" },
  month: { short: 'LLL yyyy', long: 'LLLL yyyy' },
};

/** Throws if the URL's times or zone cannot be read. */
export function timelineNow(sliceSeconds: number): Timeline {
  const now = Date.now();
  const since = Math.max(0, parseTime(range.since, checkZone(zone), now));
  const until = Math.min(range.until ? parseTime(range.until, zone, now) : Infinity, now + 1);
  const length = until - since;
  const slice = sliceSeconds * 1000;
  const isLive = until > now;
  if (length <= HOUR + 1 || (length <= 6 * HOUR + 1 && length <= MAX_SLICES * slice)) {
    const times: number[] = [];
    const first = sliceOf(parseAge(range.since) === undefined ? since + slice - 1 : since, sliceSeconds);
    for (let time = first; time < until; time += slice) times.push(time);
    return { every: 'slice', times, isLive, length: length / slice };
  }
  const every = (['hour', 'day', 'week'] as const).find((unit) => length <= LONGEST[unit]) ?? 'month';
  const times = periodsOver([[since, until]], every, zone).map(([start]) => start);
  return { every, times, isLive, length: Duration.fromMillis(length).as(every) };
}

export function formatPeriod(time: number, every: Period, length: 'short' | 'long'): string {
  return localTime(time).toFormat(FORMATS[every][length]);
}

/** What a chart's axis says: on a long run of hours, it names the days. */
export function axisOf({ every, times }: Timeline): Pick<ChartProps, 'isTick' | 'formatTime'> {
  const namesDays = every === 'hour' && times.length > 72;
  return {
    isTick: (time) => !namesDays || localTime(time).hour === 0,
    formatTime: (time, length) =>
      namesDays && length === 'short'
        ? localTime(time).toFormat('ccc d LLL')
        : formatPeriod(time, every, length),
  };
}
