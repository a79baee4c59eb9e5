import { UsageError } from '../../base/errors.js';
import { sliceOf } from '../slices.js';
import type { NamedSum } from './order.js';
import { periodsOver } from './periods.js';
import { type Scope, type Span, tooManyRows } from './scope.js';
import type { CountsQuery, Period } from './types.js';

/** No period is longer. */
const LONGEST_HOURS = { hour: 1, day: 25, week: 169, month: 745 };

export function checkFill({ fill, every, top }: CountsQuery): void {
  if (fill && !every) throw new UsageError('"fill" fills the periods of "every". Give that too.');
  if (fill && top)
    throw new UsageError(
      '"fill" cannot go with "top": a row that is not among the largest need not be zero.',
    );
}

/**
 * Adds a zero for each period in which a user or an action of the answer has no row. Without `since`, the periods
 * begin with the first row. Without `until`, they run to now if there is a `since`, and else to the last row.
 */
export function fillWithZeros(
  sums: NamedSum[],
  query: CountsQuery & { every: Period },
  {
    scope,
    isGrouped,
    sliceSeconds,
    maxRows,
  }: { scope: Scope; isGrouped: boolean; sliceSeconds: number; maxRows: number },
): NamedSum[] {
  const times = new Set(sums.map(({ time }) => time));
  const sorted = Float64Array.from(times).sort();
  const afterLast = (sorted.at(-1) ?? -Infinity) + 1;
  const from = query.since === undefined ? (sorted[0] ?? Infinity) : scope.span[0];
  const openEnd = query.since === undefined ? afterLast : Math.max(afterLast, Date.now() + 1);
  const to = query.until === undefined ? openEnd : scope.span[1];
  const seconds = query.every === 'slice' ? sliceSeconds : LONGEST_HOURS[query.every] * 3600;
  if ((to - from) / (seconds * 1000) > maxRows) throw tooManyRows(maxRows);
  if (from < to)
    for (const start of startsIn([from, to], query.every, scope.zone, sliceSeconds)) times.add(start);

  const series = new Map<string, { user?: string; action?: string; has: Set<number> }>();
  if (!isGrouped) series.set('[null,null]', { has: new Set() });
  for (const { time, user, action } of sums) {
    const key = JSON.stringify([user, action]);
    const one = series.get(key) ?? { user, action, has: new Set() };
    series.set(key, one);
    one.has.add(time);
  }
  if (times.size * series.size > maxRows) throw tooManyRows(maxRows);
  const zeros = [...series.values()].flatMap(({ user, action, has }) =>
    [...times].filter((time) => !has.has(time)).map((time) => ({ time, user, action, count: 0, users: 0 })),
  );
  return sums.concat(zeros);
}

function startsIn([from, to]: Span, every: Period, zone: string, sliceSeconds: number): number[] {
  if (every !== 'slice') return periodsOver([[from, to]], every, zone).map(([start]) => start);
  const length = sliceSeconds * 1000;
  const first = sliceOf(from + length - 1, sliceSeconds);
  return Array.from({ length: Math.ceil((to - first) / length) }, (_, index) => first + index * length);
}
