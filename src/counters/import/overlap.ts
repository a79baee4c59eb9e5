// A log that was edited, cut, sorted or saved in another form has other bytes, and is known by its rows.
import { createHash } from 'node:crypto';
import { numbersSql, timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { ACTION_BITS, EVENT_BITS, SECOND_BITS } from '../database/imported-rows.js';
import { toStored } from '../database/stored-text.js';
import type { CheckedEvent } from '../event.js';
import { sliceOf } from '../slices.js';

const PERIOD_SECONDS = 600;

/** The hashes of rows' time, user and action. */
export class RowHashes {
  readonly #periods = new Map<number, number[]>();
  readonly #names = new Map<string, number>();
  #first = Infinity;
  #last = -Infinity;

  add({ time, user, action }: CheckedEvent): void {
    const period = sliceOf(time, PERIOD_SECONDS);
    const hashes = this.#periods.get(period) ?? [];
    if (hashes.length === 0) this.#periods.set(period, hashes);
    const second = Math.floor((time - period) / 1000);
    const event = second * 2 ** ACTION_BITS + ((this.#hashOf(action) + time - period) % 2 ** ACTION_BITS);
    hashes.push((this.#hashOf(user) >>> 8) * 2 ** EVENT_BITS + event);
    this.#first = Math.min(this.#first, time);
    this.#last = Math.max(this.#last, time);
  }

  async save(transaction: Transaction, importId: number): Promise<void> {
    if (this.#periods.size === 0) return;
    const rows = Array.from(
      this.#periods,
      ([period, hashes]) => `(${importId}, ${timeSql(period)}, ${numbersSql(hashes, 'bigint')})`,
    );
    await transaction.query(`
      INSERT INTO imported_rows VALUES ${rows};
      UPDATE imports SET span = range_merge(span, tstzrange(${timeSql(this.#first)}, ${timeSql(this.#last)}, '[]'))
      WHERE id = ${importId}`);
  }

  #hashOf(name: string): number {
    let hash = this.#names.get(name);
    if (hash === undefined) {
      hash = createHash('sha256').update(toStored(name)).digest().readUInt32BE();
      this.#names.set(name, hash);
    }
    return hash;
  }
}

/**
 * An earlier import that has rows of this one: a tenth of the smaller file, or half of the rows in the time that both
 * cover, unless one just ends where the other begins. Fewer are taken for chance, as when one user does the same
 * thing on two servers in one second.
 */
export async function findOverlap(
  transaction: Transaction,
  importId: number,
  exceptIds: number[],
): Promise<{ path: string; rows: number } | undefined> {
  const [first, last] = ['lower', 'upper'].map((end) => `${end}(mine.span * other.span)`);
  const within = `time BETWEEN period_start(${PERIOD_SECONDS}, ${first}) AND ${last}`;
  const rowsWithin = (side: string): string => `(
    SELECT count(*) FROM imported_rows, unnest(hashes) hash WHERE import_id = ${side}.id AND ${within}
      AND time + (hash >> ${ACTION_BITS}) % ${2 ** SECOND_BITS} * interval '1 s' BETWEEN date_trunc('second', ${first}) AND ${last})`;
  const hashes = (side: string): string =>
    `SELECT unnest(hashes) FROM imported_rows WHERE import_id = ${side}.id AND time = period.time`;
  // Period by period, so that the memory it takes does not grow with the files.
  const { rows } = await transaction.query(`
    SELECT other.path, shared.rows::float8
    FROM imports mine JOIN imports other ON other.span && mine.span,
      LATERAL (
        SELECT count(*) AS rows
        FROM (SELECT DISTINCT time FROM imported_rows WHERE import_id = mine.id AND ${within}) period,
          LATERAL (${hashes('mine')} INTERSECT ALL ${hashes('other')}) twins
      ) shared
    WHERE mine.id = ${importId} AND other.id <> ALL (${numbersSql([importId, ...exceptIds], 'int')})
      AND shared.rows > 0 AND (
        shared.rows * 10 >= least(mine.rows, other.rows)
        OR upper(mine.span) > lower(other.span) AND upper(other.span) > lower(mine.span)
          AND shared.rows * 2 >= greatest(${rowsWithin('mine')}, ${rowsWithin('other')})
      )
    LIMIT 1`);
  return rows[0];
}
