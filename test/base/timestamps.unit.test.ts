import fc from 'fast-check';
import { DateTime } from 'luxon';
import { afterEach, expect, test, vi } from 'vitest';
import { parseTime, timeReaderFor } from '../../src/base/times.js';
import { parseTimestamp, toTimestamp } from '../../src/base/timestamps.js';
import { periodsOver } from '../../src/counters/query/periods.js';

afterEach(() => void vi.useRealTimers().unstubAllEnvs());

const iso = (time) => new Date(time).toISOString().replace(':00.000', '');

test.each([
  '2026-12-01T10:00',
  '2026-12-01t10',
  ' 2026/12/1  10:00:00,000 ',
  '2026-12-01T10:00:00.000000',
  '2026-12-01_10-00-00',
  '20261201T1000',
  '202612011000',
  202612011000,
  20261201100000,
  '20261201100000000',
  '2026-W49-2T10:00',
  '2026-335T10:00',
  '1 Dec 2026 10:00',
  '1st December 2026 at 10am',
  '01-DEC-2026 10:00:00',
  '2026-Dec-01 10:00',
  'Dec 1, 2026 10:00 AM',
  'Dec. 1, 2026, 10:00:00\u202fa.m.',
  'Tuesday, 1 December 2026, 10:00',
  'Tue Dec  1 10:00:00 2026',
])('%s is in the zone given, whatever the machine has', (value) => {
  vi.stubEnv('TZ', 'America/Lima');
  expect(
    [toTimestamp(value), toTimestamp(value, 'Asia/Tokyo'), toTimestamp(value, 'UTC+5:45')].map(iso),
  ).toEqual(['2026-12-01T10:00Z', '2026-12-01T01:00Z', '2026-12-01T04:15Z']);
});

test.each([
  '2023-05-06T07-08-09Z',
  '20230506T070809Z',
  '2023-05-06 09:08:09+02',
  '2023-05-06 09:08:09 +0200 CEST',
  '2023-05-06T09:08:09+02:00[Europe/Paris]',
  '06/May/2023:00:08:09 -0700',
  'Sat, 06 May 2023 03:08:09 EDT',
  'Saturday, 06-May-23 07:08:09 GMT',
  'Sat May  6 07:08:09 UTC 2023',
  'Sat May 06 2023 09:08:09 GMT+0200 (Central European Summer Time)',
  'May 6, 2023 12:08:09 AM -07:00',
  'May 6, 2023 12:08:09 PM +05:00',
])('%s has a zone of its own', (text) => {
  expect(parseTimestamp(text, 'Asia/Tokyo')).toBe(Date.UTC(2023, 4, 6, 7, 8, 9));
});

test('the size of a Unix time tells its unit', () => {
  const digits = ['1749456550.123', '1749456550123', '1749456550123456', '1749456550123000000'];
  for (const value of [...digits, ...digits.map(Number), 1749456550123999999n])
    expect(toTimestamp(value), `${value}`).toBe(1749456550123);
  expect(toTimestamp(Date.UTC(9999, 11, 31))).toBe(Date.UTC(9999, 11, 31));
});

test.each([
  '01/02/2027',
  '25/12/2026',
  '1 Dec 26',
  'Dec 1 10:00:00',
  '10:00',
  '2027',
  '2027-02-29',
  '2027-13-01',
  '2027-01-02T25:00',
  '2027-01-02T10:60',
  '2027-01-02T07-08',
  '2027-01-02 13:00 PM',
  '2027-01-02 10:00 CST',
  '2027-01-02 10:00 +2500',
  '2027-01-02 10:00 or so',
  '2027-01-022',
  'Monday, 1 December 2026',
  '1 Decimal 2026',
  '270102030405',
  251220260304,
  '020120270304',
  '20270230030405',
  '',
  Number.NaN,
  true,
])('%s is not read', (value) => expect(toTimestamp(value, 'Europe/Berlin')).toBeUndefined());

test('what Luxon writes in any zone is read back, and of a repeated time the first', () => {
  const zones = fc.constantFrom(
    'America/Havana',
    'Australia/Lord_Howe',
    'Africa/Casablanca',
    'Asia/Kathmandu',
  );
  const formats = fc.constantFrom(
    'yyyy-MM-dd HH:mm:ss.SSS',
    'cccc, LLLL d, yyyy h:mm:ss.SSS a',
    'yyyyMMddHHmmssSSS',
  );
  fc.assert(
    fc.property(fc.integer({ min: 1e11, max: 2e12 }), zones, formats, (time, zone, format) => {
      const local = DateTime.fromMillis(time, { zone, locale: 'en-US' });
      expect(parseTimestamp(local.toISO())).toBe(time);
      expect(parseTimestamp(local.toFormat(format), zone)).toBe(Math.min(...local.getPossibleOffsets()));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each(['2027-01-15', '2027-07-15'])('asked on %s, a day begins at its first moment', (today) => {
  vi.useFakeTimers({ now: new Date(today), toFake: ['Date'] });
  for (const [zone, day, start, end] of [
    // Midnight comes twice, or not at all, or the hour before it comes twice.
    ['Atlantic/Azores', '2026-10-25', '2026-10-25T00:00Z', '2026-10-26T01:00Z'],
    ['America/Havana', '2026-11-01', '2026-11-01T04:00Z', '2026-11-02T05:00Z'],
    ['Atlantic/Azores', '2026-03-29', '2026-03-29T01:00Z', '2026-03-30T00:00Z'],
    ['America/Santiago', '2026-04-04', '2026-04-04T03:00Z', '2026-04-05T04:00Z'],
    ['America/St_Johns', '2006-10-29', '2006-10-29T02:30Z', '2006-10-30T03:30Z'],
    // The next day was left out.
    ['Pacific/Apia', '2011-12-29', '2011-12-29T10:00Z', '2011-12-30T10:00Z'],
  ]) {
    const late = Date.parse(end) - 1;
    const starts = [
      parseTime(day, zone),
      parseTime('today', zone, late),
      timeReaderFor('yyyy-MM-dd', zone)(day),
    ];
    expect(starts.map(iso)).toEqual([start, start, start]);
    expect(
      periodsOver([[late, late + 1]], 'day', zone)
        .flat()
        .map(iso),
    ).toEqual([start, end]);
  }
  const november = Date.parse('2026-11-20');
  expect(iso(periodsOver([[november, november + 1]], 'month', 'America/Havana')[0][0])).toBe(
    '2026-11-01T04:00Z',
  );
});

test('a repeated hour is two periods, and so is an hour and a half', () => {
  const starts = (from, zone) =>
    periodsOver([[Date.parse(from), Date.parse(from) + 7_200_000]], 'hour', zone).map(([start]) =>
      iso(start).slice(11),
    );
  expect(starts('2026-10-25T00:30Z', 'Atlantic/Azores')).toEqual(['00:00Z', '01:00Z', '02:00Z']);
  expect(starts('2026-04-04T14:10Z', 'Australia/Lord_Howe')).toEqual(['14:00Z', '15:00Z', '15:30Z']);
});

test('a format needs a year, and may have an offset', () => {
  expect(() => timeReaderFor('dd/MM HH:mm', 'UTC')).toThrow('has no year');
  expect(iso(timeReaderFor('d/M/yyyy H:mm ZZ', 'Asia/Tokyo')('1/2/2027 3:04 +00:00'))).toBe(
    '2027-02-01T03:04Z',
  );
});
