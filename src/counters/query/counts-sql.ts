import { timeSql, timesSql } from '../../database/literals.js';
import { ACTION_PERIODS, USER_PERIOD } from '../database/rollups.js';
import { liveSql } from './live-sql.js';
import type { Live } from './open-slices.js';
import { coverWithRollups } from './periods.js';
import { namesSql, type Scope, type Span } from './scope.js';

export interface CountsPlan {
  scope: Scope;
  byUser: boolean;
  byAction: boolean;
  /** A row for each of these, for each slice, or one for the whole scope. */
  periods: Span[] | 'slices' | undefined;
  top: number | undefined;
  /** One more is fetched, to tell whether there are too many. */
  maxRows: number;
  live: Live;
}

/** One statement that gives `time` (epoch milliseconds), `user_name`, `action_name`, `count` and `users`. */
export function countsSql(plan: CountsPlan): string {
  const { scope, byUser, byAction, periods, top } = plan;
  const oneUserEach = byUser || scope.user !== undefined;
  const keys = [periods && 'period', byUser && 'user_id', byAction && 'action_id'].filter((key) => !!key);
  const select = keys.map((key) => `${key}, `).join('');
  const groupBy = keys.length > 0 ? `GROUP BY ${keys}` : '';

  const starts = Array.isArray(periods) && timesSql(periods.map(([from]) => from));
  const rows = `(SELECT ${starts ? `width_bucket(time, ${starts})` : 'time'} AS period, *
    FROM (${sourcesSql(plan, oneUserEach).join(' UNION ALL ')}) sources) rows`;
  const totals = oneUserEach
    ? `SELECT ${select} sum(count) AS count, least(count(*), 1) AS users FROM ${rows} ${groupBy}`
    : `SELECT ${select} sum(count) AS count, sum(users) AS users FROM (
         SELECT ${select} sum(count) AS count, bit_count(bit_or(user_bits)) AS users
         FROM ${rows} GROUP BY ${select} user_block
       ) blocks ${groupBy}`;

  // Names decide ties, and are looked up only for the rows that could be among the top.
  const ranking = `${periods && (byUser || byAction) ? 'PARTITION BY period' : ''} ORDER BY count DESC`;
  const ties = `user_name, action_name ${periods ? ', period' : ''}`;
  const name = (kind: string, wanted: boolean): string =>
    wanted ? `coalesce(${kind}s.name, live_${kind}s.name) AS ${kind}_name` : `NULL::text AS ${kind}_name`;
  const join = (kind: string, wanted: boolean): string =>
    wanted
      ? `LEFT JOIN ${kind}s ON ${kind}s.id = ${kind}_id LEFT JOIN live_${kind}s ON live_${kind}s.id = ${kind}_id`
      : '';
  return `
    WITH ${liveSql(plan.live, scope, byUser, byAction)},
    totals AS (${totals}),
    named AS (
      SELECT totals.*, ${name('user', byUser)}, ${name('action', byAction)}
      FROM ${top ? `(SELECT *, rank() OVER (${ranking}) FROM totals)` : 'totals'} totals
      ${join('user', byUser)} ${join('action', byAction)} ${top ? `WHERE rank <= ${top}` : ''}
    )
    SELECT ${periods ? `extract(epoch FROM ${starts ? `(${starts})[period]` : 'period'})::float8 * 1000` : 'NULL'} AS time,
      user_name, action_name, coalesce(count, 0) AS count, coalesce(users, 0)::int AS users
    FROM ${top ? `(SELECT *, row_number() OVER (${ranking}, ${ties}) FROM named)` : 'named'} named
    ${top ? `WHERE row_number <= ${top}` : ''}
    ORDER BY ${periods ? 'period,' : ''} count DESC, user_name, action_name
    LIMIT ${plan.maxRows + 1}`;
}

/** Statements that together hold every count in scope once, each from the smallest table that can tell. */
function sourcesSql(plan: CountsPlan, oneUserEach: boolean): string[] {
  const { scope, byAction, periods } = plan;
  const [since, until] = scope.span;
  const spans = Array.isArray(periods)
    ? periods.map(([from, to]): Span => [Math.max(from, since), Math.min(to, until)])
    : [scope.span];
  const needsPairs = scope.user !== undefined || (oneUserEach && (byAction || scope.action !== undefined));
  const lengths = periods === 'slices' || needsPairs ? [] : oneUserEach ? [USER_PERIOD] : ACTION_PERIODS;
  const who = oneUserEach ? 'user_id' : 'user_block(user_id) AS user_block, user_bit(user_id) AS user_bits';
  const sources = [`SELECT time, action_id, count, ${who} FROM live`];
  for (const [seconds, covered] of coverWithRollups(spans, lengths)) {
    const select =
      seconds === 0
        ? `SELECT time, action_id, count, ${who} FROM slice_counts WHERE`
        : oneUserEach
          ? 'SELECT time, 0, count, user_id FROM user_rollups WHERE'
          : `SELECT time, action_id, count, user_block, user_bits FROM action_rollups WHERE seconds = ${seconds} AND`;
    const rows = withinSql(`${select} ${namesSql(scope)}`, covered);
    // PostgreSQL adds up in parallel only below the union, which takes a third off the time for one action's users.
    const sums = `SELECT NULL, min(action_id), sum(count), user_id FROM (${rows}) cells GROUP BY user_id`;
    sources.push(plan.byUser && scope.action !== undefined && !periods ? sums : rows);
  }
  return sources;
}

function withinSql(select: string, spans: Span[]): string {
  const [first, second] = spans;
  if (first && !second) return `${select} AND time >= ${timeSql(first[0])} AND time < ${timeSql(first[1])}`;
  // OFFSET keeps the planner to one index scan a span; left alone, it may compare every row with every span.
  const [starts, ends] = [timesSql(spans.map(([from]) => from)), timesSql(spans.map(([, to]) => to))];
  return `SELECT found.* FROM unnest(${starts}, ${ends}) AS span (since, until),
    LATERAL (${select} AND time >= since AND time < until OFFSET 0) found`;
}
