import { expect, test } from 'vitest';
import { parseDuration, parseTime } from '../../src/base/times.js';

const NOW = Date.parse('2027-01-02T03:00:00Z');

test.each([
  ['2027-01-02', '2027-01-02T06:00:00Z'],
  ['2027/1/2 9:30', '2027-01-02T15:30:00Z'],
  ['2027-01', '2027-01-01T06:00:00Z'],
  ['Jan 2027', '2027-01-01T06:00:00Z'],
  ['202701020304', '2027-01-02T09:04:00Z'],
  ['2027-01-02T15:04:05+01:00', '2027-01-02T14:04:05Z'],
  ['2027-01-02 15:04:05 -0500', '2027-01-02T20:04:05Z'],
  ['Sat, 02 Jan 2027 01:00:00 GMT', '2027-01-02T01:00:00Z'],
  ['1798858800', '2027-01-02T03:00:00Z'],
  ['24h', '2027-01-01T03:00:00Z'],
  ['1 week ago', '2026-12-26T03:00:00Z'],
  ['today', '2027-01-01T06:00:00Z'],
  ['Yesterday', '2026-12-31T06:00:00Z'],
])('in Chicago, %s is %s', (text, time) => {
  expect(parseTime(text, 'America/Chicago', NOW)).toBe(Date.parse(time));
});

test.each(['01/02/2027', '24', '15:04', '2027-02-30', '270102030405', 'soon', ''])(
  '"%s" is refused',
  (text) => {
    expect(() => parseTime(text)).toThrow(/is not a time/);
  },
);

test('a duration needs its unit', () => {
  expect(['90s', '1h30m', '1.5 days'].map(parseDuration)).toEqual([90_000, 5_400_000, 129_600_000]);
  expect(() => parseDuration('90')).toThrow(/is not a duration/);
});

test('3M, which could be minutes or months, is refused', () => {
  expect(() => parseTime('3M')).toThrow('Write m or mo');
  expect(['3 MIN', '24H'].map(parseDuration)).toEqual([180_000, 86_400_000]);
});
