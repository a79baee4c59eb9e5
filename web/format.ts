import { DateTime, Info } from 'luxon';
import prettyBytes from 'pretty-bytes';
import { zone } from './zones.js';

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const percent = new Intl.NumberFormat('en', { style: 'percent', minimumFractionDigits: 1 });
const money = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const offsetNames = new Map<string, string>();

export const formatCount = (count: number | bigint): string => whole.format(count);
export const formatCompact = (count: number): string => compact.format(count);

export function formatBytes(bytes: number, maximumFractionDigits?: number): string {
  return prettyBytes(bytes, { binary: true, locale: 'en', maximumFractionDigits });
}

/** `1 object`, `2 objects`. */
export function countOf(
  count: number,
  noun: string,
  format: (count: number) => string = formatCount,
): string {
  const text = format(count);
  return `${text} ${noun}${text === '1' ? '' : 's'}`;
}

/** Rounding never turns some into none, or most into all. */
export function formatShare(share: number): string {
  if (share > 0 && share < 0.001) return '<0.1%';
  return share > 0.999 && share < 1 ? '>99.9%' : percent.format(share);
}

/** In whatever currency the prices were given. */
export function formatCost(cost: number): string {
  return cost > 0 && cost < 0.005 ? '<0.01' : money.format(cost);
}

export function formatChange(change: number, format: (amount: number) => string): string {
  return change === 0 ? 'No change' : `${change < 0 ? '−' : '+'}${format(Math.abs(change))}`;
}

export function localTime(time: string | number): DateTime {
  const options = { zone: Info.normalizeZone(zone()).isValid ? zone() : 'UTC', locale: 'en' };
  return DateTime.fromMillis(new Date(time).getTime(), options);
}

export function formatMoment(time: string | number): string {
  const local = localTime(time);
  return `${local.toFormat('d LLL yyyy, HH:mm:ss')} ${offsetName(local)}`;
}

/** `CST` or `GMT+1`. Asking Intl is slow, and a page may show a thousand times. */
export function offsetName(local: DateTime): string {
  const key = `${local.zoneName} ${local.offset} ${local.year}`;
  if (!offsetNames.has(key)) offsetNames.set(key, local.toFormat('ZZZZ'));
  return offsetNames.get(key) as string;
}

/** Leaves out seconds that are zero. */
export function formatClock(time: string | number): string {
  const local = localTime(time);
  return local.toFormat(local.second === 0 ? 'HH:mm' : 'HH:mm:ss');
}

export function formatDay(time: string | number): string {
  return localTime(time).toFormat('d LLL yyyy');
}

export function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
