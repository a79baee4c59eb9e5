import { checkZone } from '../base/times.js';
import type { Column } from './format.js';
import { checkEncoding } from './text.js';

export interface LogOptions {
  /** The zone of times that have no offset. By default, UTC. */
  tz?: string;
  /** Luxon's tokens, for times that could be read in more than one way. */
  timeFormat?: string;
  /** By default, utf-8. */
  encoding?: string;
  timeColumn?: string;
  /** Pass over the rows that cannot be read, where otherwise the first is an error. */
  skipBad?: boolean;
}

/** The lines of a log that gave nothing. */
export interface PassedOver {
  /** Lines of an access log that are no request, as scanners leave. */
  noRequest: number;
  /** The rows that `skipBad` passed over, and the first few of them. */
  bad: number;
  firstBad: { line: number; problem: string }[];
}

export function nothingPassedOver(): PassedOver {
  return { noRequest: 0, bad: 0, firstBad: [] };
}

export function checkLogOptions({ tz = 'UTC', encoding = 'utf-8' }: LogOptions): void {
  checkZone(tz);
  checkEncoding(encoding);
}

/** A column that the user has named must be there, even one that is otherwise optional. */
export function column(role: string, chosen: string | undefined, usual: Omit<Column, 'role'>): Column {
  return chosen === undefined
    ? { role, ...usual }
    : { role, names: [chosen], required: true, mayBeEmpty: !usual.required };
}
