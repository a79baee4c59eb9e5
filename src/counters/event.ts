import { UsageError } from '../base/errors.js';
import { EARLIEST_TIME, toTimestamp } from '../base/timestamps.js';

/** A name. 42, 42n and '42' are the same. */
export type Name = string | number | bigint;

export interface EventOptions {
  /** A Date, a Unix time, or text such as ISO 8601 (in UTC unless it has an offset). By default, now. */
  time?: Date | number | string;
  /** How many times it happened. By default, once. */
  count?: number;
  /** Stored only if the user or the action is watched. */
  detail?: string;
}

export interface CheckedEvent {
  /** Epoch milliseconds. */
  time: number;
  user: string;
  action: string;
  count: number;
  detail: string | undefined;
}

/** The longest texts, in UTF-16 units. */
export const MAX_LENGTHS = { user: 1024, action: 8192, detail: 16_384 };
/** Room for a clock that runs fast. */
export const MAX_FUTURE_MS = 5 * 60_000;

/** The one check of an event, wherever it comes from. `now` is the server's time. Throws UsageError. */
export function checkEvent(
  user: unknown,
  action: unknown,
  { time, count, detail }: { [Key in keyof EventOptions]?: unknown },
  now: number,
  senderNow = now,
): CheckedEvent {
  return {
    time: time == null ? now : checkTime(time, now, senderNow),
    user: checkName('user', user),
    action: checkName('action', action),
    count: count == null ? 1 : checkCount(count),
    detail: detail == null || detail === '' ? undefined : checkName('detail', detail),
  };
}

export function checkName(field: keyof typeof MAX_LENGTHS, name: unknown): string {
  if (typeof name === 'string') {
    if (name.length > 0 && name.length <= MAX_LENGTHS[field]) return name;
    if (name === '') throw new UsageError(`The ${field} is empty.`);
    throw new UsageError(`The ${field} has ${name.length} characters; the limit is ${MAX_LENGTHS[field]}.`);
  }
  if (Number.isSafeInteger(name) || typeof name === 'bigint') return checkName(field, `${name}`);
  if (typeof name === 'number')
    throw new UsageError(`The ${field} ${name} is not a whole number below 2^53. Pass it as a string.`);
  if (name == null) throw new UsageError(`The ${field} is missing.`);
  throw new UsageError(`The ${field} must be a string or a whole number, not ${describe(name)}.`);
}

function checkCount(count: unknown): number {
  if (typeof count === 'number' && Number.isSafeInteger(count) && count >= 0) return count;
  throw new UsageError(`The count must be a whole number from 0 to 2^53 - 1, not ${describe(count)}.`);
}

/**
 * When to count an event whose time was given. One that is in the future only because the sender's clock is fast is
 * counted now. One that is in the future by both clocks is a mistake, and has no place.
 */
export function placeTime(time: number, now: number, senderNow: number): number | undefined {
  if (time <= now + MAX_FUTURE_MS) return time;
  return time <= senderNow + MAX_FUTURE_MS ? now : undefined;
}

function checkTime(value: unknown, now: number, senderNow: number): number {
  const time = toTimestamp(value);
  if (time === undefined)
    throw new UsageError(
      `The time ${describe(value)} is not a Date, a Unix time, or text that can mean only one time, like 2027-01-02T15:04:05Z.`,
    );
  if (time < EARLIEST_TIME)
    throw new UsageError(
      `The time ${describe(value)} is before March 1973. Give Unix seconds or milliseconds.`,
    );
  const placed = placeTime(time, now, senderNow);
  if (placed === undefined) throw new UsageError(futureProblem(value));
  return placed;
}

export function futureProblem(time: unknown): string {
  return `The time ${describe(time)} is more than ${MAX_FUTURE_MS / 60_000} minutes in the future. Check the clock and the time zone.`;
}

function describe(value: unknown): string {
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  return typeof value === 'number' ? `${value}` : `a value of type ${typeof value}`;
}
