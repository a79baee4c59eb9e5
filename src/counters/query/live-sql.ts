import { numbersSql, textsSql } from '../../database/literals.js';
import { toStored } from '../database/stored-text.js';
import type { NameIds } from './name-ids.js';
import type { Live } from './open-slices.js';
import type { Scope } from './scope.js';

interface Cells {
  seconds: number[];
  users: number[];
  actions: number[];
  counts: number[];
}

/**
 * Defines `live`, the open slices' counts in scope, like slice_counts. `live_users` and `live_actions` have the
 * names that the query is grouped by and the database lacks.
 */
export function liveSql(live: Live, scope: Scope, byUser: boolean, byAction: boolean): string {
  const { seconds, users, actions, counts } = cellsInScope(live, scope, byAction);
  return `
    live AS NOT MATERIALIZED (
      SELECT to_timestamp(unnest(${numbersSql(seconds, 'bigint')})) AS time,
        unnest(${numbersSql(users, 'int')}) AS user_id, unnest(${numbersSql(actions, 'int')}) AS action_id,
        unnest(${numbersSql(counts, 'bigint')}) AS count
    ),
    live_users AS (${unstoredSql(byUser ? users : [], live.users)}),
    live_actions AS (${unstoredSql(byAction ? actions : [], live.actions)})`;
}

/** Unless they are wanted, a user's actions are added up here, which leaves the database far fewer rows. */
function cellsInScope(live: Live, { user, action, span }: Scope, byAction: boolean): Cells {
  const cells: Cells = { seconds: [], users: [], actions: [], counts: [] };
  const [wantedUser, wantedAction] = [user && live.users.idOf(user), action && live.actions.idOf(action)];
  // Of each user's cell in the current slice. A slice's columns come together.
  const positions = new Map<number, number>();
  for (const column of live.columns) {
    if (column.slice < span[0] || column.slice >= span[1]) continue;
    if (action !== undefined && column.action !== wantedAction) continue;
    if (column.slice / 1000 !== cells.seconds.at(-1)) positions.clear();
    column.users.forEach((id, index) => {
      if (user !== undefined && id !== wantedUser) return;
      const count = column.counts[index] as number;
      const at = positions.get(id);
      if (at !== undefined && Number.isSafeInteger((cells.counts[at] as number) + count)) {
        (cells.counts[at] as number) += count;
        return;
      }
      if (!byAction) positions.set(id, cells.users.length);
      cells.seconds.push(column.slice / 1000);
      cells.users.push(id);
      cells.actions.push(byAction ? column.action : 0);
      cells.counts.push(count);
    });
  }
  return cells;
}

function unstoredSql(ids: number[], names: NameIds): string {
  const unstored = [...new Set(ids.filter((id) => id < 0))];
  const texts = unstored.map((id) => toStored(names.unstoredName(id)));
  return `SELECT unnest(${numbersSql(unstored, 'int')}) AS id, unnest(${textsSql(texts)}) COLLATE "C" AS name`;
}
