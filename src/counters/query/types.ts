import type { Name } from '../event.js';

export type { Forgotten } from '../database/forgotten.js';

export const NAME_KINDS = ['user', 'action'] as const;
export const PERIODS = ['slice', 'hour', 'day', 'week', 'month'] as const;

export type NameKind = (typeof NAME_KINDS)[number];
export type Period = (typeof PERIODS)[number];

export interface Filter<Action extends string = string> {
  user?: Name;
  action?: Action;
  /** Only the actions that begin with this text. No character in it is special. */
  actionPrefix?: string;
  /** Included. A Date, a Unix time, or text such as `2027-01-02`, `24h` or ISO 8601. */
  since?: Date | number | string;
  /** Not included. */
  until?: Date | number | string;
  /** The zone of periods, and of times given without an offset. By default, UTC. */
  tz?: string;
}

export interface CountsQuery<Action extends string = string> extends Filter<Action> {
  by?: NameKind | readonly NameKind[];
  every?: Period;
  /** Only the largest rows: of each period if there is a `by`, or else the busiest periods. */
  top?: number;
  /** With `every`: a row of zeros for each period that has no events. */
  fill?: boolean;
}

export interface MaybePartial {
  /** Set only if memcached did not give all of the open slices, so that recent counts may be missing. */
  partial?: true;
}

/** In a partial answer each row is marked, and so is the array, which may be empty. */
export type Answer<Row> = Row[] & MaybePartial;

export function markPartial<Row extends MaybePartial>(rows: Row[]): Answer<Row> {
  for (const row of rows) row.partial = true;
  return Object.defineProperty(rows, 'partial', { value: true });
}

export interface CountRow<Action extends string = string> extends MaybePartial {
  /** The start of the period, as ISO 8601 in the query's zone. */
  time?: string;
  user?: string;
  action?: Action;
  count: number;
  /** The count's digits, only where it is above 2^53 and so `count` is rounded. */
  exactCount?: string;
  /** The number of distinct users. */
  users: number;
}

export interface EventsQuery<Action extends string = string> extends Filter<Action> {
  /** How many of the latest events to give. By default, 1,000. */
  limit?: number;
  /** How many of the latest events to pass over first. */
  offset?: number;
}

export interface WatchedEvent<Action extends string = string> extends MaybePartial {
  /** ISO 8601 in the query's zone. */
  time: string;
  user: string;
  action: Action;
  count: number;
  detail?: string;
}

export interface FoundName extends MaybePartial {
  kind: NameKind;
  name: string;
}

/** What one query of counts may cost, for a process that answers others' questions. */
export interface QueryLimits {
  rows: number;
  seconds: number;
}
