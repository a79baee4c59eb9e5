import { textSql, timeSql } from '../../database/literals.js';
import type { Counters } from '../database/counters.js';
import { fromStored, toStored } from '../database/stored-text.js';
import { loadWatchFilter } from '../database/watchlist.js';
import type { CheckedEvent } from '../event.js';
import { sliceOf } from '../slices.js';
import { withSnapshot } from './live.js';
import { actionIdsSql, checkRowLimit, formatTime, isActionInScope, type Scope, scopeOf } from './scope.js';
import type { Answer, EventsQuery, WatchedEvent } from './types.js';

/** The latest watched events, stored or still in the ring, oldest first. */
export async function queryEvents(
  counters: Counters,
  query: EventsQuery = {},
): Promise<Answer<WatchedEvent>> {
  const scope = scopeOf(query);
  const limit = checkRowLimit('limit', query.limit ?? 1000);
  const offset = query.offset ? checkRowLimit('offset', query.offset) : 0;
  return withSnapshot(counters, async ({ transaction, live, sliceSeconds }) => {
    const isWatched = await loadWatchFilter(transaction);
    const arrived = live.events
      .filter(
        (event) =>
          isInScope(event, scope) &&
          isWatched(event) &&
          !live.users.isForgotten(event.user, sliceOf(event.time, sliceSeconds)),
      )
      .sort((a, b) => a.time - b.time)
      .slice(-limit - offset)
      .map(({ time, user, action, count, detail }, id) => ({
        id,
        epoch_ms: time,
        user_name: toStored(user),
        action_name: toStored(action),
        count,
        detail: detail && toStored(detail),
      }));
    const { rows } = await transaction.query(
      `SELECT false AS live, e.id, (extract(epoch FROM time) * 1000)::bigint AS epoch_ms,
         u.name AS user_name, a.name AS action_name, count, detail
       FROM (
         SELECT * FROM watched_events
         WHERE time >= ${timeSql(scope.span[0])} AND time < ${timeSql(scope.span[1])} AND ${namesSql(scope)}
         ORDER BY time DESC, id DESC LIMIT ${limit + offset}
       ) e JOIN users u ON u.id = user_id JOIN actions a ON a.id = action_id
       UNION ALL
       SELECT true, * FROM json_to_recordset(${textSql(JSON.stringify(arrived))}::json)
         AS arrived (id bigint, epoch_ms bigint, user_name text, action_name text, count bigint, detail text)
       ORDER BY epoch_ms DESC, live DESC, id DESC LIMIT ${limit} OFFSET ${offset}`,
    );
    return rows.reverse().map(
      ({ epoch_ms, user_name, action_name, count, detail }): WatchedEvent => ({
        time: formatTime(Number(epoch_ms), scope.zone),
        user: fromStored(user_name),
        action: fromStored(action_name),
        count: Number(count),
        ...(detail !== null && { detail: fromStored(detail) }),
      }),
    );
  });
}

function namesSql(scope: Scope): string {
  const [user, actions] = [scope.user, actionIdsSql(scope)];
  const ofUser = user ? `user_id = (SELECT id FROM users WHERE name = ${textSql(toStored(user))})` : 'true';
  return actions ? `${ofUser} AND action_id IN (${actions})` : ofUser;
}

function isInScope({ time, user, action }: CheckedEvent, scope: Scope): boolean {
  const [since, until] = scope.span;
  return time >= since && time < until && (scope.user ?? user) === user && isActionInScope(action, scope);
}
