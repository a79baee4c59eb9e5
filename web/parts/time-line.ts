// A line through measurements that were taken at uneven times, such as reports.
import { formatBytes, formatCompact, formatCount, formatMoment, localTime } from '../format.js';
import type { ChartData, Series } from './chart-options.js';

const STEPS = 4;

/** `moments` are oldest first. */
export function lineOver(
  moments: { time: string; href?: string }[],
  series: Series[],
  unit: 'bytes' | 'count',
): ChartData {
  const points = moments.map(({ time, href }) => ({ x: Date.parse(time), name: formatMoment(time), href }));
  const values = series.flatMap((one) => one.values);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const line = {
    type: 'line',
    points,
    series,
    axis: { labels: labelsOf(points.map(({ x }) => x)) },
  } as const;
  if (unit === 'count')
    return {
      ...line,
      formatValue: formatCount,
      // Three digits would not tell the ticks of a large, steady count apart.
      formatTick: (value, step) => (step < most / 100 ? formatCount : formatCompact)(value),
    };
  return {
    ...line,
    formatValue: (bytes) => `${formatBytes(bytes)} (${formatCount(bytes)} B)`,
    formatTick: (bytes, step) => formatBytes(bytes, decimalsFor(bytes, step)),
    step: 2 ** Math.ceil(Math.log2(Math.max(1, (most - least || most / 10) / STEPS))),
  };
}

/** Enough to show one step, in the unit in which `bytes` is written. */
function decimalsFor(bytes: number, step: number): number {
  const unit = 1024 ** Math.floor(Math.log2(Math.max(1, bytes)) / 10);
  return Math.max(3, Math.ceil(Math.log10(unit / step)) + 1);
}

/** In the shortest form that tells the ends of the line apart, and each label from its neighbours. */
function labelsOf(times: number[]): { x: number; text: string }[] {
  const [first, last] = [localTime(times[0] ?? 0), localTime(times.at(-1) ?? 0)];
  const days = last.diff(first).as('days');
  const isDaily = new Set(times.map((time) => localTime(time).toISODate())).size === times.length;
  const format =
    days > 300
      ? 'd LLL yyyy'
      : days > 7 || isDaily
        ? 'd LLL'
        : days > 1 / 24
          ? 'd LLL, HH:mm'
          : 'd LLL, HH:mm:ss';
  return times
    .map((x) => ({ x, text: localTime(x).toFormat(format) }))
    .filter(({ text }, index, all) => text !== all[index - 1]?.text);
}
