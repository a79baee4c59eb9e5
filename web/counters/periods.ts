// What periods are called, in words and on a chart.
import type { Period } from '../../src/counters/query/types.js';
import { changedHref } from '../address.js';
import { countOf, formatClock, localTime, offsetName } from '../format.js';
import type { Axis, Point } from '../parts/chart-options.js';
import { rangeOf, type Timeline } from './range.js';

const DATE_FORMATS = {
  day: { short: 'd LLL', long: 'ccc d LLL yyyy' },
  week: { short: 'd LLL', long: "'Week of' d LLL yyyy" },
  month: { short: 'LLL yyyy', long: 'LLLL yyyy' },
};
/** Over more hours than this, the axis names days. */
const MOST_HOURS_NAMED = 60;

/** A slice is called by its length: `10 minutes`. */
export function periodName(period: Period, sliceSeconds: number): string {
  if (period !== 'slice') return period;
  const name =
    sliceSeconds % 60 === 0 ? countOf(sliceSeconds / 60, 'minute') : countOf(sliceSeconds, 'second');
  return name.replace(/^1 /, '');
}

export function pointsOf({ every, periods, since, until, isLive, sliceSeconds }: Timeline): Point[] {
  return periods.map((period, x) => {
    const local = localTime(period.since);
    const name =
      every === 'slice' || every === 'hour'
        ? `${local.toFormat('ccc d LLL')}, ${formatClock(period.since)} ${offsetName(local)}`
        : local.toFormat(DATE_FORMATS[every].long);
    const isOpen = isLive && x === periods.length - 1;
    // In a zone such as Kathmandu's, even a whole day's first slice begins after the day does.
    const lacksStart = since - period.since >= sliceSeconds * 1000;
    const isPart = isOpen || lacksStart || period.until > until;
    const shown = {
      since: lacksStart ? since : period.since,
      until: isOpen ? period.until : Math.min(period.until, until),
    };
    return {
      x,
      name: isPart ? `${name}, ${isOpen ? 'so far' : 'in part'}` : name,
      isPart,
      href: every === 'slice' ? undefined : rangeHref(rangeOf(shown)),
    };
  });
}

/** This page over another range, with a period to suit it. */
export function rangeHref(range: Parameters<typeof changedHref>[0]): string {
  return changedHref({
    until: undefined,
    every: undefined,
    events: undefined,
    eventsUntil: undefined,
    ...range,
  });
}

/** A time of day or the name of a day marks the left edge of its first bar. A whole bar is named under its middle. */
export function axisOf({ every, periods, since, until }: Timeline): Axis {
  const starts = periods.map((period, x) => ({ x, local: localTime(period.since) }));
  if (every !== 'slice' && every !== 'hour')
    return { labels: starts.map(({ x, local }) => ({ x, text: local.toFormat(DATE_FORMATS[every].short) })) };
  const namesDays = until - since > MOST_HOURS_NAMED * 3_600_000;
  const labels = starts.flatMap(({ x, local }) => {
    const beginsDay = +local === +local.startOf('day');
    if (namesDays && !beginsDay) return [];
    const clock = every === 'hour' ? local.toFormat('ccc HH:mm') : formatClock(+local);
    return { x: x - 0.5, text: namesDays ? local.toFormat('ccc d LLL') : clock };
  });
  return { labels, marksStarts: true };
}
