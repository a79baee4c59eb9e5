import { numbersSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { hashSql } from './forgotten.js';

// A hash is three bytes of its user's, by which `forget` finds it, then its second within the period, and then
// a hash of its action and millisecond.
export const SECOND_BITS = 10;
export const ACTION_BITS = 19;
export const EVENT_BITS = SECOND_BITS + ACTION_BITS;

/** Removes the hashes of one user's rows, whose stored name this is, from the UTC days in which the user has counts. */
export async function dropImportedRows(
  transaction: Transaction,
  name: string,
  days: number[],
): Promise<void> {
  const isTheirs = `hash >> ${EVENT_BITS} = (SELECT ('x' || encode(substr(${hashSql('$1')}, 1, 3), 'hex'))::bit(24)::bigint)`;
  // A slice can reach into the day after the one in which it begins.
  await transaction.query(
    `UPDATE imported_rows SET hashes = ARRAY(SELECT hash FROM unnest(hashes) hash WHERE NOT ${isTheirs})
     WHERE id IN (
       SELECT id FROM unnest(${numbersSql(days, 'bigint')}) day
       JOIN imported_rows ON time >= to_timestamp(day) AND time < to_timestamp(day) + interval '48 hours'
     ) AND (SELECT bool_or(${isTheirs}) FROM unnest(hashes) hash)`,
    [name],
  );
}
