import { isForgottenSql } from '../forget.js';
import type { Store } from '../store.js';
import { fromStored, toStored } from '../stored-text.js';
import { withSnapshot } from './live.js';
import {
  checkRowLimit,
  createParameters,
  formatTime,
  includes,
  namesSql,
  scopeOf,
  timeSql,
} from './scope.js';
import type { EventsQuery, WatchedEvent } from './types.js';

/** The latest watched events, stored or still in the ring, oldest first. */
export async function queryEvents(store: Store, query: EventsQuery = {}): Promise<WatchedEvent[]> {
  const scope = scopeOf(query);
  const limit = checkRowLimit('limit', query.limit ?? 1000);
  const { rows } = await withSnapshot(store, ({ transaction, live }) => {
    const parameters = createParameters();
    const arrived = live.events
      .filter(({ time, user, action }) => includes(scope, time, user, action))
      .map(({ time, user, action, count, detail }, id) => ({
        id,
        epoch_ms: time,
        user_name: toStored(user),
        action_name: toStored(action),
        count,
        detail: detail && toStored(detail),
      }));
    return transaction.query(
      `SELECT false AS live, e.id, (extract(epoch FROM time) * 1000)::bigint AS epoch_ms,
         u.name AS user_name, a.name AS action_name, count, detail
       FROM (
         SELECT * FROM watched_events
         WHERE time >= ${timeSql(scope.span[0])} AND time < ${timeSql(scope.span[1])} AND ${namesSql(scope, parameters)}
         ORDER BY time DESC, id DESC LIMIT ${limit}
       ) e JOIN users u ON u.id = user_id JOIN actions a ON a.id = action_id
       UNION ALL
       SELECT true, * FROM json_to_recordset(${parameters.bind(JSON.stringify(arrived), 'json')})
         AS arrived (id bigint, epoch_ms bigint, user_name text, action_name text, count bigint, detail text)
       WHERE NOT ${isForgottenSql('user_name', 'to_timestamp(epoch_ms / 1000.0)')}
       ORDER BY epoch_ms DESC, live DESC, id DESC LIMIT ${limit}`,
      parameters.values,
    );
  });
  return rows.reverse().map(({ epoch_ms, user_name, action_name, count, detail }) => ({
    time: formatTime(Number(epoch_ms), scope.zone),
    user: fromStored(user_name),
    action: fromStored(action_name),
    count: Number(count),
    ...(detail !== null && { detail: fromStored(detail) }),
  }));
}
