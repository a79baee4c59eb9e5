// Times and durations as people type them.
import { DateTime, Info } from 'luxon';
import parse from 'parse-duration';
import { UsageError } from './errors.js';
import { fromUnixTime } from './unix-time.js';

const DURATION =
  /^(\d+(\.\d+)? *(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|years?) *)+$/i;

/** Milliseconds in `90s`, `24h`, `1h30m` or `7 days`. */
export function parseDuration(text: string): number {
  if (DURATION.test(text.trim())) return Math.round(parse(text) ?? 0);
  throw new UsageError(`"${text}" is not a duration. Write it like 90s, 15m, 24h or 7d.`);
}

/** How many milliseconds ago `24h`, `-24h` or `24 hours ago` is. Undefined for any other kind of time. */
export function parseAge(text: string): number | undefined {
  const duration = text.trim().replace(/^-| +ago$/gi, '');
  return DURATION.test(duration) ? parseDuration(duration) : undefined;
}

/** Epoch milliseconds of a time, an age, `now`, `today` or `yesterday`. One with no offset is in `zone`. */
export function parseTime(text: string, zone = 'UTC', now = Date.now()): number {
  const word = text.trim().toLowerCase();
  const today = DateTime.fromMillis(now, { zone }).startOf('day');
  if (word === 'now') return now;
  if (word === 'today') return today.toMillis();
  if (word === 'yesterday') return today.minus({ days: 1 }).startOf('day').toMillis();
  const age = parseAge(text);
  const time = age === undefined ? parseTimestamp(text.trim(), zone) : now - age;
  if (time !== undefined) return time;
  throw new UsageError(
    `"${text}" is not a time. Write it like 2027-01-02, "2027-01-02 15:04", 2027-01-02T15:04:05Z, 24h or today.`,
  );
}

/**
 * Epoch milliseconds of a Unix time, or of a date that can be read in only one way: year first, or as in mail,
 * HTTP and web server logs.
 */
export function parseTimestamp(text: string, zone: string): number | undefined {
  // 202401020304 would pass for milliseconds in 1976.
  if (/^(19|20)\d{10}$/.test(text) && DateTime.fromFormat(text, 'yyyyMMddHHmm').isValid) return undefined;
  if (/^\d{9,}(\.\d+)?$/.test(text)) return fromUnixTime(Number(text));
  const iso = text
    .replace(
      /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)/,
      (_, y, m, d) => `${y}-${m.padStart(2, 0)}-${d.padStart(2, 0)}`,
    )
    .replace(/ +(\d\d?):/, (_, hour) => `T${hour.padStart(2, 0)}:`)
    .replace(/ *(UTC|GMT)$/, 'Z')
    .replace(/ (?=[+-]\d\d)/, '');
  // Luxon would also take a time of day alone, for today.
  let time = /^\d{4}(-|$|\d{4}(T|$))/.test(iso)
    ? DateTime.fromISO(iso, { zone })
    : DateTime.fromRFC2822(text);
  if (!time.isValid) time = DateTime.fromFormat(text, 'dd/MMM/yyyy:HH:mm:ss ZZZ', { locale: 'en-US' });
  return time.isValid ? time.toMillis() : undefined;
}

export function checkZone(zone: string): string {
  if (Info.normalizeZone(zone).isValid) return zone;
  throw new UsageError(
    `There is no time zone "${zone}". Give one like UTC, Europe/Berlin or America/Chicago.`,
  );
}
