import { UsageError } from '../../base/errors.js';
import { parseAge } from '../../base/times.js';
import { timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import type { Counters } from '../database/counters.js';
import { DAY_SECONDS } from '../pages/facts.js';
import { sliceOf } from '../slices.js';
import { addUp, type CountsPlan } from './add-up.js';
import { checkFill, fillWithZeros } from './fill.js';
import { type Snapshot, withSnapshot } from './live.js';
import type { Live } from './open-slices.js';
import { byRank, type NamedSum, smallest } from './order.js';
import { periodsOver } from './periods.js';
import { checkRowLimit, formatTime, MAX_ROWS, type Scope, type Span, scopeOf, tooManyRows } from './scope.js';
import {
  type Answer,
  type CountRow,
  type CountsQuery,
  NAME_KINDS,
  PERIODS,
  type QueryLimits,
} from './types.js';

/** As in the views, whose counts are bigints. */
const MAX_COUNT = 2n ** 63n - 1n;

/** Stored and live counts together. A slice belongs, whole, to the range and the period in which it starts. */
export async function queryCounts(
  counters: Counters,
  query: CountsQuery = {},
  limits?: QueryLimits,
): Promise<Answer<CountRow>> {
  const scope = scopeOf(query);
  const { every, since } = query;
  const top = query.top === undefined ? undefined : checkRowLimit('top', query.top);
  const by = [query.by ?? (top && !every ? 'action' : [])].flat();
  if (!by.every((group) => NAME_KINDS.includes(group)))
    throw new UsageError('"by" takes user, action or both.');
  if (every && !PERIODS.includes(every)) throw new UsageError(`"every" takes one of ${PERIODS.join(', ')}.`);
  checkFill(query);
  const [byUser, byAction, isGrouped] = [by.includes('user'), by.includes('action'), by.length > 0];

  const { rows: maxRows = MAX_ROWS, seconds } = limits ?? {};
  return withSnapshot(counters, answer, seconds);

  async function answer({ transaction, live, sliceSeconds }: Snapshot): Promise<CountRow[]> {
    // Or else "the last five minutes" would often miss the open slice.
    if (typeof since === 'string' && parseAge(since) !== undefined)
      scope.span[0] = sliceOf(scope.span[0], sliceSeconds);
    const periods =
      every === 'slice'
        ? 'slices'
        : every && periodsOver(await activeDays(transaction, scope, live), every, scope.zone);
    let sums = await namedSums(transaction, live, { scope, byUser, byAction, periods, top, maxRows });
    if (!every && !isGrouped && sums.length === 0) return [{ count: 0, users: 0 }];
    if (top) sums = (isGrouped ? byPeriod(sums) : [sums]).flatMap((some) => smallest(some, top, byRank));
    if (every && query.fill)
      sums = fillWithZeros(sums, { ...query, every }, { scope, isGrouped, sliceSeconds, maxRows });
    if (sums.length > maxRows) throw tooManyRows(maxRows);
    sums.sort((a, b) => a.time - b.time || byRank(a, b));
    return byPeriod(sums).flatMap((some) => {
      const time = every && formatTime((some[0] as NamedSum).time, scope.zone);
      return some.map((sum) => rowOf(sum, time));
    });
  }
}

async function namedSums(transaction: Transaction, live: Live, plan: CountsPlan): Promise<NamedSum[]> {
  const sums = await addUp(transaction, live, plan);
  const userName = plan.byUser
    ? await live.users.namesOf(
        transaction,
        sums.map(({ user }) => user),
      )
    : undefined;
  const actionName = plan.byAction
    ? await live.actions.namesOf(
        transaction,
        sums.map(({ action }) => action),
      )
    : undefined;
  return sums.map(({ time, user, action, count, users }) => ({
    time,
    user: userName?.(user),
    action: actionName?.(action),
    count,
    users,
  }));
}

/** The sums of a period must lie together. */
function byPeriod(sums: NamedSum[]): NamedSum[][] {
  const periods: NamedSum[][] = [];
  for (let from = 0, to = 0; from < sums.length; from = to) {
    while (sums[to]?.time === sums[from]?.time) to++;
    periods.push(sums.slice(from, to));
  }
  return periods;
}

function rowOf({ user, action, count, users }: NamedSum, time: string | undefined): CountRow {
  const capped = typeof count === 'bigint' && count > MAX_COUNT ? MAX_COUNT : count;
  return {
    ...(time !== undefined && { time }),
    ...(user !== undefined && { user }),
    ...(action !== undefined && { action }),
    count: Number(capped),
    ...(typeof capped === 'bigint' && { exactCount: `${capped}` }),
    users,
  };
}

/** The parts of the scope that lie in UTC days with any counts, so that empty years cost nothing. */
async function activeDays(transaction: Transaction, { span }: Scope, live: Live): Promise<Span[]> {
  const [since, until] = span;
  const firstDay = `SELECT min(time) FROM action_pages WHERE seconds = ${DAY_SECONDS}`;
  const { rows } = await transaction.query<{ day: number }>(`
    WITH RECURSIVE days (day) AS (
      ${firstDay} AND time >= ${timeSql(sliceOf(since, DAY_SECONDS))}
      UNION ALL
      SELECT (${firstDay} AND time > day) FROM days WHERE day < ${timeSql(until)}
    )
    SELECT date_part('epoch', day) * 1000 AS day FROM days WHERE day < ${timeSql(until)}`);
  const days = new Set(rows.map(({ day }) => day));
  for (const day of live.facts.flatMap((facts) => facts.days()).map((seconds) => seconds * 1000))
    if (day + DAY_SECONDS * 1000 > since && day < until) days.add(day);
  return [...days]
    .sort((a, b) => a - b)
    .map((day) => [Math.max(day, since), Math.min(day + DAY_SECONDS * 1000, until)]);
}
