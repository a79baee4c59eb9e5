import { textSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { RowWriter } from '../pages/table.js';
import { toStored } from './stored-text.js';

/** An event whose user and action are numbers. */
export interface NumberedEvent {
  time: number;
  user: number;
  action: number;
  count: number;
  detail: string | undefined;
  importId?: number;
}

/** Stores events in full, in this order. Their users and actions are ids. It does not count them. */
export async function addWatchedEvents(transaction: Transaction, events: NumberedEvent[]): Promise<void> {
  const writer = new RowWriter(
    transaction,
    'watched_events (time, user_id, action_id, count, detail, import_id)',
  );
  for (const { time, user, action, count, detail, importId } of events) {
    const text = detail === undefined ? 'NULL' : textSql(toStored(detail));
    await writer.add(
      `'${new Date(time).toISOString()}', ${user}, ${action}, ${count}, ${text}, ${importId ?? 'NULL'}`,
    );
  }
  await writer.flush();
}
