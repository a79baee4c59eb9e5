import { numbersSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';

// A hash is three bytes of its user's, by which `forget` finds it, then its second within the period, and then
// a hash of its action and millisecond.
export const SECOND_BITS = 10;
export const ACTION_BITS = 19;
export const EVENT_BITS = SECOND_BITS + ACTION_BITS;

/** Removes the hashes of forgotten users' rows, from some imports or from all. */
export async function dropForgottenRows(transaction: Transaction, importIds?: number[]): Promise<void> {
  const isForgotten = `hash >> ${EVENT_BITS} IN (SELECT prefix FROM prefixes)`;
  await transaction.query(`
    WITH prefixes AS (
      SELECT ('x' || encode(substr(name_hash, 1, 3), 'hex'))::bit(24)::bigint AS prefix FROM forgotten
    )
    UPDATE imported_rows SET hashes = ARRAY(SELECT hash FROM unnest(hashes) hash WHERE NOT ${isForgotten})
    WHERE EXISTS (SELECT FROM prefixes) ${importIds ? `AND import_id = ANY (${numbersSql(importIds, 'int')})` : ''}
      AND (SELECT bool_or(${isForgotten}) FROM unnest(hashes) hash)`);
}
