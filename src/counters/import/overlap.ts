// A log that was edited, cut, sorted or saved in another form has other bytes, and is known by its rows.
import { hash } from 'node:crypto';
import { numbersSql, timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { ACTION_BITS, EVENT_BITS, SECOND_BITS } from '../database/imported-rows.js';
import { toStored } from '../database/stored-text.js';
import type { RowWriter } from '../pages/table.js';
import { sliceOf } from '../slices.js';

const PERIOD_SECONDS = 600;
const ACTION_VALUES = 2 ** ACTION_BITS;
const EVENT_VALUES = 2 ** EVENT_BITS;

export function hashName(name: string): number {
  return hashOfDigest(hash('sha256', toStored(name)));
}

/** The first four bytes of a name's SHA-256 in hexadecimal. */
export function hashOfDigest(digest: string): number {
  return Number.parseInt(digest.slice(0, 8), 16) | 0;
}

/** The hashes of one file's rows, of their time, user and action. */
export class RowHashes {
  /** The times of the first and the last row. */
  span: [number, number] | undefined;
  #periods = new Map<number, number[]>();
  /** The last row's period and its hashes. In a log the next row mostly has the same. */
  #period = Number.NaN;
  #hashes: number[] = [];

  add(time: number, userHash: number, actionHash: number): void {
    const period = sliceOf(time, PERIOD_SECONDS);
    if (period !== this.#period) {
      this.#period = period;
      this.#hashes = this.#periods.get(period) ?? [];
      this.#periods.set(period, this.#hashes);
    }
    const second = Math.floor((time - period) / 1000);
    const event = second * ACTION_VALUES + ((actionHash + (time - period)) & (ACTION_VALUES - 1));
    this.#hashes.push((userHash >>> 8) * EVENT_VALUES + event);
    this.span ??= [time, time];
    this.span[0] = Math.min(this.span[0], time);
    this.span[1] = Math.max(this.span[1], time);
  }

  /** Writes those that were added since the last time. */
  async save(importedRows: RowWriter, importId: number): Promise<void> {
    const periods = this.#periods;
    [this.#periods, this.#period] = [new Map(), Number.NaN];
    for (const [period, hashes] of periods)
      await importedRows.add(`${importId}, ${timeSql(period)}, '{${digitsOf(hashes)}}'`);
  }
}

/** Sixteen digits each, with commas between. `join` takes five times as long over numbers beyond 2^31. */
function digitsOf(hashes: number[]): string {
  const text = Buffer.alloc(17 * hashes.length - 1, ',');
  function writeEight(end: number, value: number): void {
    for (let at = end - 1, rest = value | 0; at >= end - 8; at--, rest = (rest / 10) | 0)
      text[at] = 0x30 + (rest % 10);
  }
  hashes.forEach((hash, index) => {
    const high = Math.floor(hash / 1e8);
    writeEight(17 * index + 8, high);
    writeEight(17 * index + 16, hash - high * 1e8);
  });
  return text.toString('latin1');
}

/**
 * A new import that has rows of an earlier one: a tenth of the smaller file, or half of the rows in the time that both
 * cover, unless one just ends where the other begins. Fewer are taken for chance, as when one user does the same
 * thing on two servers in one second. `prefixes` has, for each new import, those that it begins with.
 */
export async function findOverlap(
  transaction: Transaction,
  prefixes: Map<number, number[]>,
): Promise<{ path: string; otherPath: string; rows: number } | undefined> {
  const [firstId] = prefixes.keys();
  if (firstId === undefined) return undefined;
  const pairs = [...prefixes].flatMap(([id, others]) => others.map((other) => [id, other]));
  const column = (at: number): string =>
    numbersSql(
      pairs.map((pair) => pair[at] as number),
      'int',
    );
  const [first, last] = ['lower', 'upper'].map((end) => `${end}(mine.span * other.span)`);
  const rowsWithin = (side: string): string => `(
    SELECT count(*) FROM imported_rows, unnest(hashes) hash
    WHERE import_id = ${side}.id AND time BETWEEN period_start(${PERIOD_SECONDS}, ${first}) AND ${last}
      AND time + (hash >> ${ACTION_BITS}) % ${2 ** SECOND_BITS} * interval '1 s' BETWEEN date_trunc('second', ${first}) AND ${last})`;
  // Each period is read once, for all the files together, so time grows with the rows and memory does not.
  const { rows } = await transaction.query(`
    WITH periods AS MATERIALIZED (
      SELECT time FROM (SELECT DISTINCT time FROM imported_rows WHERE import_id >= ${firstId}) period
      WHERE (SELECT min(import_id) < max(import_id) FROM (SELECT import_id FROM imported_rows WHERE time = period.time OFFSET 0) files)
    ), shared AS MATERIALIZED (
      SELECT mine.id AS mine_id, other.id AS other_id, sum(least(mine.rows, other.rows)) AS rows
      FROM periods, LATERAL (
        SELECT array_agg(import_id) AS ids, array_agg(rows) AS counts
        FROM (
          SELECT hash, import_id, count(*) AS rows FROM imported_rows, unnest(hashes) hash
          WHERE time = periods.time GROUP BY hash, import_id
        ) files
        GROUP BY hash HAVING count(*) > 1 AND max(import_id) >= ${firstId}
      ) twins, unnest(ids, counts) AS mine (id, rows), unnest(ids, counts) AS other (id, rows)
      WHERE mine.id >= ${firstId} AND other.id < mine.id
      GROUP BY 1, 2
    )
    SELECT mine.path, other.path AS "otherPath", shared.rows::float8
    FROM shared JOIN imports mine ON mine.id = mine_id JOIN imports other ON other.id = other_id
    WHERE (mine_id, other_id) NOT IN (SELECT * FROM unnest(${column(0)}, ${column(1)}))
      AND CASE WHEN shared.rows * 10 >= least(mine.rows, other.rows) THEN mine.span && other.span
        WHEN upper(mine.span) > lower(other.span) AND upper(other.span) > lower(mine.span)
          THEN shared.rows * 2 >= ${rowsWithin('mine')} AND shared.rows * 2 >= ${rowsWithin('other')} END
    ORDER BY mine_id LIMIT 1`);
  return rows[0];
}
