// Times and durations as people type them.
import { DateTime, FixedOffsetZone, Info } from 'luxon';
import parse from 'parse-duration';
import { UsageError } from './errors.js';
import { parseTimestamp } from './timestamps.js';
import { fromWallTime, startOf } from './zones.js';

const DURATION =
  /^(\d+(\.\d+)? *(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|years?) *)+$/i;

/** Milliseconds in `90s`, `24h`, `1h30m` or `7 days`. */
export function parseDuration(text: string): number {
  if (/\d *M\b/.test(text))
    throw new UsageError(`In "${text}", M could be minutes or months. Write m or mo.`);
  if (DURATION.test(text.trim())) return Math.round(parse(text) ?? 0);
  throw new UsageError(`"${text}" is not a duration. Write it like 90s, 15m, 24h or 7d.`);
}

/** How many milliseconds ago `24h`, `-24h` or `24 hours ago` is. Undefined for any other kind of time. */
export function parseAge(text: string): number | undefined {
  const duration = text.trim().replace(/^-|(?<= )ago$/gi, '');
  return DURATION.test(duration) ? parseDuration(duration) : undefined;
}

/** Epoch milliseconds of a time, a year, a month, an age, `now`, `today` or `yesterday`. One with no offset is in `zone`. */
export function parseTime(text: string, zone = 'UTC', now = Date.now()): number {
  const word = text.trim().toLowerCase();
  if (word === 'now') return now;
  if (word === 'today') return startOf('day', now, zone);
  if (word === 'yesterday') return startOf('day', now, zone, -1);
  const age = parseAge(text);
  const time = age === undefined ? parseTimestamp(withFirstDay(text.trim()), zone) : now - age;
  if (time !== undefined) return time;
  throw new UsageError(
    `"${text}" is not a time. Write it like 2027-01-02, "2027-01-02 15:04", 2027-01-02T15:04:05Z, 24h or today.`,
  );
}

/** Completes `2027`, `2027-01` and `Jan 2027`. */
function withFirstDay(text: string): string {
  return text
    .replace(/^\d{4}$/, '$&-01')
    .replace(/^\d{4}-\d\d$/, '$&-01')
    .replace(/^[a-z]+ \d{4}$/i, '1 $&');
}

/** Like `parseTimestamp`, for times in a format of Luxon's tokens. */
export function timeReaderFor(format: string, zone: string): (text: string) => number | undefined {
  // Luxon would take what is missing from today's date.
  if (!/[ykDfF]/.test(format.replace(/'[^']*'/g, '')))
    throw new UsageError(`The time format "${format}" has no year. Write it like "dd/MM/yyyy HH:mm".`);
  // It would also settle a repeated hour by today's offset, so a time with no zone is read in one that no place has.
  const options = { zone: FixedOffsetZone.instance(1), setZone: true, locale: 'en-US' };
  const parser = DateTime.buildFormatParser(format, options);
  return (text) => {
    const time = DateTime.fromFormatParser(text, parser, options);
    if (!time.isValid) return undefined;
    return time.zone === options.zone
      ? fromWallTime(time.toMillis() + time.offset * 60_000, zone)
      : time.toMillis();
  };
}

export function checkZone(zone: string): string {
  if (Info.normalizeZone(zone).isValid) return zone;
  throw new UsageError(
    `There is no time zone "${zone}". Give one like UTC, Europe/Berlin or America/Chicago.`,
  );
}
