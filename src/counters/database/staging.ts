import { numbersSql, textsSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import type { Counts } from '../batch.js';
import { toStored } from './stored-text.js';

/** Adds to what is staged. All of `counts.events` will be stored in full. */
export type Stage = (counts: Counts) => Promise<void>;

/** About the characters of one statement, and of a row's numbers in it. */
const STATEMENT_LENGTH = 1024 * 1024;
const ROW_LENGTH = 24;

/** Makes the tables where counts wait until `commitStaged` takes them all in one step. */
export async function openStaging(transaction: Transaction): Promise<Stage> {
  // An action may be a long URL, so rows have only its number.
  await transaction.query(`
    CREATE TEMPORARY TABLE staged_actions (action_number integer, name text COLLATE "C") ON COMMIT DROP;
    CREATE TEMPORARY TABLE staged (
      epoch_ms bigint, count bigint, user_name text COLLATE "C", action_number integer, detail text, watched boolean
    ) ON COMMIT DROP`);
  let actionsStaged = 0;

  return async ({ tally, events }) => {
    const actionNumbers = new Map<string, number>();
    let rows = noRows();

    function add(time: number, user: string, action: string, count: number): void {
      let number = actionNumbers.get(action);
      if (number === undefined) {
        number = ++actionsStaged;
        actionNumbers.set(action, number);
        rows.newActions.push(toStored(action));
        rows.length += action.length;
      }
      rows.times.push(time);
      rows.counts.push(count);
      rows.users.push(toStored(user));
      rows.actions.push(number);
      rows.length += ROW_LENGTH + user.length;
    }

    async function send(watched: boolean): Promise<void> {
      if (rows.length === 0) return;
      await transaction.query(`
        INSERT INTO staged_actions SELECT ${actionsStaged - rows.newActions.length} + number, name
        FROM unnest(${textsSql(rows.newActions)}) WITH ORDINALITY AS action (name, number);
        INSERT INTO staged
        SELECT unnest(${numbersSql(rows.times, 'bigint')}), unnest(${numbersSql(rows.counts, 'bigint')}),
          unnest(${textsSql(rows.users)}), unnest(${numbersSql(rows.actions, 'int')}),
          unnest(${textsSql(rows.details)}), ${watched}`);
      rows = noRows();
    }

    for (const [slice, action, users, counts] of tally.columns()) {
      for (const [index, user] of users.entries()) add(slice, user, action, counts[index] as number);
      if (rows.length >= STATEMENT_LENGTH) await send(false);
    }
    await send(false);
    for (const { time, user, action, count, detail } of events) {
      add(time, user, action, count);
      rows.details.push(detail && toStored(detail));
      rows.length += detail?.length ?? 0;
      if (rows.length >= STATEMENT_LENGTH) await send(true);
    }
    await send(true);
  };
}

interface Rows {
  times: number[];
  counts: number[];
  users: string[];
  actions: number[];
  details: (string | undefined)[];
  /** The actions that these rows are the first to use. */
  newActions: string[];
  length: number;
}

function noRows(): Rows {
  return { times: [], counts: [], users: [], actions: [], details: [], newActions: [], length: 0 };
}
