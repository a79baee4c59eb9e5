import { UsageError } from '../../base/errors.js';
import { parseAge } from '../../base/times.js';
import { timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import type { Counters } from '../database/counters.js';
import { fromStored } from '../database/stored-text.js';
import { sliceOf } from '../slices.js';
import { countsSql } from './counts-sql.js';
import { withSnapshot } from './live.js';
import type { Live } from './open-slices.js';
import { periodsOver } from './periods.js';
import { checkRowLimit, formatTime, MAX_ROWS, type Scope, type Span, scopeOf } from './scope.js';
import { type Answer, type CountRow, type CountsQuery, GROUPS, PERIODS } from './types.js';

const DAY_SECONDS = 86_400;
const QUERY_CANCELED = '57014';

/** Stored and live counts together. A slice belongs, whole, to the range and the period in which it starts. */
export async function queryCounts(counters: Counters, query: CountsQuery = {}): Promise<Answer<CountRow>> {
  const scope = scopeOf(query);
  const { every, since } = query;
  const top = query.top === undefined ? undefined : checkRowLimit('top', query.top);
  const by = [query.by ?? (top && !every ? 'action' : [])].flat();
  if (!by.every((group) => GROUPS.includes(group))) throw new UsageError('"by" takes user, action or both.');
  if (every && !PERIODS.includes(every)) throw new UsageError(`"every" takes one of ${PERIODS.join(', ')}.`);

  const { rows: maxRows = MAX_ROWS, seconds } = counters.limits ?? {};
  return withSnapshot(counters, async ({ transaction, live, sliceSeconds }) => {
    // Or else "the last five minutes" would often miss the open slice.
    if (typeof since === 'string' && parseAge(since) !== undefined)
      scope.span[0] = sliceOf(scope.span[0], sliceSeconds);
    const periods =
      every === 'slice'
        ? 'slices'
        : every && periodsOver(await activeDays(transaction, scope, live), every, scope.zone);
    const [byUser, byAction] = [by.includes('user'), by.includes('action')];
    if (seconds) await transaction.query(`SET LOCAL statement_timeout = ${Math.ceil(seconds * 1000)}`);
    const { rows } = await transaction
      .query(countsSql({ scope, byUser, byAction, periods, top, live, maxRows }))
      .catch((error) => {
        if (!seconds || error.code !== QUERY_CANCELED) throw error;
        throw new UsageError(`The query takes more than ${seconds} seconds. Narrow the range.`);
      });
    if (rows.length > maxRows)
      throw new UsageError(
        `The answer has more than ${maxRows} rows. Narrow the range, or ask for the top ones.`,
      );

    const times = new Map<number, string>();
    for (const { time } of rows)
      if (time !== null && !times.has(time)) times.set(time, formatTime(time, scope.zone));
    return rows.map(
      ({ time, user_name, action_name, count, users }): CountRow => ({
        ...(time !== null && { time: times.get(time) }),
        ...(user_name !== null && { user: fromStored(user_name) }),
        ...(action_name !== null && { action: fromStored(action_name) }),
        count: Number(count),
        ...(!Number.isSafeInteger(Number(count)) && { exactCount: count }),
        users,
      }),
    );
  });
}

/** The parts of the scope that lie in UTC days with any counts, so that empty years cost nothing. */
async function activeDays(transaction: Transaction, { span }: Scope, live: Live): Promise<Span[]> {
  const [since, until] = span;
  const { rows } = await transaction.query<{ day: Date }>(`
    WITH RECURSIVE days (day) AS (
      SELECT min(time) FROM user_rollups WHERE time >= ${timeSql(sliceOf(since, DAY_SECONDS))}
      UNION ALL
      SELECT (SELECT min(time) FROM user_rollups WHERE time > day) FROM days WHERE day < ${timeSql(until)}
    )
    SELECT day FROM days WHERE day < ${timeSql(until)}`);
  const days = new Set([
    ...rows.map(({ day }) => +day),
    ...live.columns
      .filter(({ slice }) => slice >= since && slice < until)
      .map(({ slice }) => sliceOf(slice, DAY_SECONDS)),
  ]);
  return [...days]
    .sort((a, b) => a - b)
    .map((day) => [Math.max(day, since), Math.min(day + DAY_SECONDS * 1000, until)]);
}
