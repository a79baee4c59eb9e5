import { DateTime } from 'luxon';
import { UsageError } from '../../base/errors.js';
import { checkZone, parseTime } from '../../base/times.js';
import { toTimestamp } from '../../base/timestamps.js';
import { textSql } from '../../database/literals.js';
import { toStored } from '../database/stored-text.js';
import { checkName } from '../event.js';
import type { Filter } from './types.js';

/** Half-open, in epoch milliseconds. */
export type Span = [from: number, to: number];

/** A filter, checked. */
export interface Scope {
  user: string | undefined;
  action: string | undefined;
  actionPrefix: string | undefined;
  span: Span;
  zone: string;
}

export const MAX_ROWS = 1_000_000;
const END_OF_TIME = Date.UTC(9999, 0);

export function scopeOf({ user, action, actionPrefix, since, until, tz = 'UTC' }: Filter): Scope {
  const zone = checkZone(tz);
  const bound = (time: Date | number | string): number => {
    const moment = typeof time === 'string' ? parseTime(time, zone) : toTimestamp(time, zone);
    if (moment === undefined) throw new UsageError(`${time} is not a time.`);
    return Math.min(Math.max(moment, 0), END_OF_TIME);
  };
  const span: Span = [bound(since ?? new Date(0)), bound(until ?? new Date(END_OF_TIME))];
  if (span[0] > span[1]) throw new UsageError('"since" is later than "until". Swap them.');
  return {
    user: user === undefined ? undefined : checkName('user', user),
    action: action === undefined ? undefined : checkName('action', action),
    actionPrefix: actionPrefix ? checkName('action', actionPrefix) : undefined,
    span,
    zone,
  };
}

export function checkRowLimit(name: string, value: number): number {
  if (Number.isInteger(value) && value >= 1 && value <= MAX_ROWS) return value;
  throw new UsageError(`"${name}" must be a whole number from 1 to ${MAX_ROWS}.`);
}

export function formatTime(time: number, zone: string): string {
  return DateTime.fromMillis(time, { zone }).toISO({ suppressMilliseconds: true }) as string;
}

export function tooManyRows(maxRows: number): Error {
  return new UsageError(
    `The answer has more than ${maxRows} rows. Narrow the range, or ask for the top ones.`,
  );
}

export function isActionInScope(name: string, { action = name, actionPrefix = '' }: Scope): boolean {
  return name === action && name.startsWith(actionPrefix);
}

/** Selects the ids of the stored actions in scope, unless that is all of them. */
export function actionIdsSql({ action, actionPrefix }: Scope): string | undefined {
  const conditions = [
    action && `name = ${textSql(toStored(action))}`,
    actionPrefix && `starts_with(name, ${textSql(toStored(actionPrefix))})`,
  ].filter(Boolean);
  return conditions.length > 0 ? `SELECT id FROM actions WHERE ${conditions.join(' AND ')}` : undefined;
}
