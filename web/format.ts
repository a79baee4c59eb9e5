import { DateTime, Info } from 'luxon';
import prettyBytes from 'pretty-bytes';
import { parameters } from './api.js';

/** The URL's time zone, or else the browser's. */
export const zone = parameters.tz ?? Intl.DateTimeFormat().resolvedOptions().timeZone;

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const percent = new Intl.NumberFormat('en', { style: 'percent', minimumFractionDigits: 1 });

export const formatCount = (count: number | bigint): string => whole.format(count);
export const formatCompact = (count: number): string => compact.format(count);
export const formatShare = (share: number): string => percent.format(share);
export const formatBytes = (bytes: number): string => prettyBytes(bytes, { binary: true });

export function localTime(time: string | number): DateTime {
  const options = { zone: Info.normalizeZone(zone).isValid ? zone : 'UTC', locale: 'en' };
  return typeof time === 'string' ? DateTime.fromISO(time, options) : DateTime.fromMillis(time, options);
}

export function formatMoment(time: string | number): string {
  return localTime(time).toFormat('d LLL yyyy, HH:mm:ss');
}

export function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
