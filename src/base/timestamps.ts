// The one parser of times. It imports no package, since the HTTP client carries it. No answer depends on the
// machine's zone or on today's date, and what could mean two times, such as 01/02/2027, is not read.
import { DAY, fromWallTime, HOUR, parseOffset } from './zones.js';

/** March 1973. As seconds this is in the year 5138, so a smaller Unix time is in seconds. */
export const EARLIEST_TIME = 1e11;

/** 1982. As milliseconds this is past the year 9999, which programs use for no end at all. */
const EARLIEST_MICROSECONDS = 4e14;

const MAX_LENGTH = 100;
const MONTHS = numbered(
  'january february march april may june july august september october november december',
);
const WEEKDAYS = numbered('monday tuesday wednesday thursday friday saturday sunday');
/** Hours from UTC. Elsewhere than in mail these names are also used for other zones. */
const MAIL_ZONES = new Map(
  Object.entries({ EDT: -4, EST: -5, CDT: -5, CST: -6, MDT: -6, MST: -7, PDT: -7, PST: -8 }),
);

type DateReader = (first: string, second: string, third: string) => number;
const DAY_FIRST = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?(?:[-/]|,? )?(\d{4})/i;
/** The ways in which a text may begin, the most common first. Each gives the wall time of that day's start. */
const DATES: [RegExp, DateReader][] = [
  [/^(\d{4})[-/.](\d\d?)[-/.](\d\d?)/, (year, month, day) => dateOf(+year, +month, +day)],
  [DAY_FIRST, (day, month, year) => dateOf(+year, monthOf(month), +day)],
  [
    /^([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?(?:[-/,]|,? )(\d{4})/i,
    (month, day, year) => dateOf(+year, monthOf(month), +day),
  ],
  [/^(\d{4})[-/ ]([a-z]{3,9})[-/ ](\d\d?)/i, (year, month, day) => dateOf(+year, monthOf(month), +day)],
  [/^((?:19|20)\d\d)(\d\d)(\d\d)(?!\d)/, (year, month, day) => dateOf(+year, +month, +day)],
  [/^(\d{4})-W(\d\d)(?:-([1-7]))?/, (year, week, weekday = '1') => weekDateOf(+year, +week, +weekday)],
  [/^(\d{4})-(\d{3})(?!\d)/, (year, day) => withinYear(+year, dateOf(+year, 1, 1) + (+day - 1) * DAY)],
];

/** What may follow a date: hours, minutes, seconds, their fraction, the a or p of a.m. and p.m., and a zone. */
const CLOCKS = [
  /^(?:[T:_]|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\.?)? ?(.*)$/i,
  // In the names of files and folders: 07-08-09, 07-08Z and 070809. In T07-08 alone, -08 could be an offset.
  /^[T_ -](\d\d)[-.](\d\d)(?:[-.](\d\d)(?:[.,](\d+))?|(?=Z))() ?(|[a-z+-].*)$/i,
  /^[T_ ](\d\d)(\d\d)(?:(\d\d)(?:[.,](\d+))?)?() ?(|[a-z+-].*)$/i,
  /^(?:T(?=\d\d)|,? (?:at )?(?=\d\d? ?[ap]))(\d\d?)()()()(?: ?([ap])\.?m\.?)? ?(|[a-z+].*)$/i,
];

const USUAL_ISO = /^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{3,9})?Z?$/;
const COMPACT = /^((?:19|20)\d{6})(?:(\d{4}(?:\d\d)?)|(\d{6})(\d{3}))?$/;
/** 270102030405 and 251220260304 are far more likely dates in some order than milliseconds of the 1970s. */
const UNCLEAR_DIGITS = /^([23]\d[01]\d[0-3]\d[0-2]\d[0-5]\d|[1-3]\d[0-3]\d20\d\d[0-2]\d)[0-5]\d$/;

/** Epoch milliseconds of a Unix time in seconds, milliseconds, microseconds or nanoseconds. */
export function fromUnixTime(time: number): number {
  if (time < EARLIEST_TIME) return Math.floor(time * 1000);
  if (time < EARLIEST_MICROSECONDS) return Math.floor(time);
  // A number holds nanoseconds only to the nearest 256, which can be just short of the millisecond meant.
  return Math.floor((time < EARLIEST_TIME * 1e6 ? time : Math.round(time / 1000)) / 1000);
}

/** Epoch milliseconds of a Date, a number or a text, which `parseTimestamp` reads. Undefined if it is no time. */
export function toTimestamp(value: unknown, zone = 'UTC'): number | undefined {
  if (typeof value === 'string' || typeof value === 'bigint') return parseTimestamp(`${value}`, zone);
  if (value instanceof Date) return definite(value.getTime());
  if (typeof value !== 'number') return undefined;
  // JSON may hold 202701020304 without quotes. Seconds since 1973 and milliseconds since 1982 never look like that.
  const isUsual = (value >= 4e11 && value < 1e13) || (value >= 1e8 && value < 1e11);
  const maySpellDate = !isUsual && value >= 1e7 && Number.isSafeInteger(value);
  return maySpellDate ? parseTimestamp(`${value}`, zone) : definite(fromUnixTime(value));
}

/**
 * Epoch milliseconds of a Unix time, or of a date with its year first or its month by name, and perhaps a time of
 * day. Without an offset of its own it is in `zone`. Undefined for any other text.
 */
export function parseTimestamp(text: string, zone = 'UTC'): number | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const usual = readUsualIso(text, zone);
  if (!Number.isNaN(usual)) return usual;
  if (/^\d+(\.\d+)?$/.test(text)) return definite(readDigits(text, zone));
  return definite(readDateAndClock(text, zone)) ?? definite(readUntidy(text, zone));
}

/**
 * Reads `2027-01-02T15:04:05.678Z` and `2027-01-02 15:04:05` without taking them apart, which is five times as fast
 * and decides the speed of an import. NaN leaves the text to the general rules.
 */
function readUsualIso(text: string, zone: string): number {
  if (!USUAL_ISO.test(text)) return Number.NaN;
  const date = dateOf(digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2));
  const seconds = digitsAt(text, 11, 2) * 3600 + digitsAt(text, 14, 2) * 60 + digitsAt(text, 17, 2);
  const wall = date + seconds * 1000 + (text.length > 20 ? digitsAt(text, 20, 3) : 0);
  return text.endsWith('Z') || Number.isNaN(wall) ? wall : fromWallTime(wall, zone);
}

function digitsAt(text: string, start: number, length: number): number {
  let number = 0;
  for (let at = start; at < start + length; at++) number = number * 10 + text.charCodeAt(at) - 48;
  return number;
}

function readDigits(digits: string, zone: string): number {
  const [, date, clock, longClock, milliseconds] = COMPACT.exec(digits) ?? [];
  if (date) {
    const time = readDateAndClock(`${date}T${clock ?? longClock ?? '00'}`, zone) + Number(milliseconds ?? 0);
    if (!Number.isNaN(time) || digits.length !== 12) return time;
  }
  if (!/^[1-9]\d{8}/.test(digits) || UNCLEAR_DIGITS.test(digits)) return Number.NaN;
  return fromUnixTime(Number(/^\d{18,19}$/.test(digits) ? digits.slice(0, -3) : digits));
}

/** Takes off what only adorns a time, and puts the rest in the usual order. */
function readUntidy(untidy: string, zone: string): number {
  const text = untidy.trim().replace(/\s+/g, ' ');
  if (text !== untidy) return parseTimestamp(text, zone) ?? Number.NaN;
  const [, name = '', dated = ''] = /^([a-z]+)\.?,? (.*)/i.exec(text) ?? [];
  const weekday = WEEKDAYS.get(name.toLowerCase());
  if (weekday === undefined) return readDateAndClock(withYearBeforeClock(text), zone);
  // Old mail and HTTP have years of two digits. The weekday shows that they were understood.
  const whole = dated.replace(
    /^(\d\d?[- ][a-z]{3}[- ])(\d\d) /i,
    (_, start, year) => `${start}${year < 70 ? 20 : 19}${year} `,
  );
  return readDateAndClock(withYearBeforeClock(whole), zone, weekday);
}

/** C's ctime and the date command write `Dec 1 10:00:00 UTC 2026`. */
function withYearBeforeClock(text: string): string {
  return text.replace(/^([a-z]+ \d\d?|\d\d? [a-z]+) (\d\d?:.*) (\d{4})$/i, '$1 $3 $2');
}

function readDateAndClock(text: string, zone: string, weekday?: number): number {
  for (const [pattern, read] of DATES) {
    const match = pattern.exec(text);
    if (!match) continue;
    const date = read(match[1] as string, match[2] as string, match[3] as string);
    if (Number.isNaN(date) || (weekday && weekday !== weekdayOf(date))) break;
    const rest = text.slice(match[0].length);
    return rest ? readClock(rest, date, zone, pattern === DAY_FIRST) : fromWallTime(date, zone);
  }
  return Number.NaN;
}

function readClock(text: string, date: number, zone: string, mayBeMail: boolean): number {
  for (const pattern of CLOCKS) {
    const match = pattern.exec(text);
    if (!match) continue;
    const [, hours = '', minutes = '', seconds = '', fraction = '', half, ownZone] = match;
    if (+minutes > 59 || +seconds > 60 || (half && (+hours < 1 || +hours > 12))) break;
    const hour = half ? (+hours % 12) + (/p/i.test(half) ? 12 : 0) : +hours;
    const milliseconds = fraction ? Number(`${fraction}00`.slice(0, 3)) : 0;
    const clock = hour * HOUR + +minutes * 60_000 + +seconds * 1000 + milliseconds;
    if (hour > 23 && clock !== DAY) break;
    return ownZone ? date + clock - offsetOf(ownZone, mayBeMail) : fromWallTime(date + clock, zone);
  }
  return Number.NaN;
}

function offsetOf(zone: string, mayBeMail: boolean): number {
  if (zone === 'Z') return 0;
  const hours = mayBeMail ? MAIL_ZONES.get(zone) : undefined;
  // Go, JavaScript and Java add the zone's name: +0100 CET, GMT+0100 (Central European Time), +01:00[Europe/Paris].
  return hours ? hours * HOUR : parseOffset(zone.replace(/(?<=[\dZ])( [A-Z]{3,5}| \(.*\)|\[.*\])$/, ''));
}

/** NaN for a day that the calendar lacks, where Date would take 30 February for 2 March. */
function dateOf(year: number, month: number, day: number): number {
  // Date.UTC takes the year 1 for 1901. The calendar repeats after 400 years, which are 146,097 days.
  const date = Date.UTC(year + 400, month - 1, day);
  const exists = month >= 1 && month <= 12 && day >= 1 && (day <= 28 || date < Date.UTC(year + 400, month));
  return exists ? date - 146_097 * DAY : Number.NaN;
}

/** In ISO 8601 week 1 holds 4 January, and a week belongs to the year of its Thursday. */
function weekDateOf(year: number, week: number, weekday: number): number {
  const fourth = dateOf(year, 1, 4);
  return withinYear(year, fourth + (7 * (week - 1) + 4 - weekdayOf(fourth)) * DAY) + (weekday - 4) * DAY;
}

function withinYear(year: number, date: number): number {
  return new Date(date).getUTCFullYear() === year ? date : Number.NaN;
}

function weekdayOf(date: number): number {
  return new Date(date).getUTCDay() || 7;
}

function monthOf(name: string): number {
  return MONTHS.get(name.toLowerCase()) ?? Number.NaN;
}

/** Numbers names from 1, each also under its abbreviations of three letters or more. */
function numbered(names: string): Map<string, number> {
  return new Map(
    names
      .split(' ')
      .flatMap((name, index) =>
        [...name.slice(2)].map((_, more) => [name.slice(0, 3 + more), index + 1] as const),
      ),
  );
}

function definite(time: number): number | undefined {
  return Number.isNaN(time) ? undefined : time;
}
