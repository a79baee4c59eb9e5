// What each import added, by UTC day, so that it can be taken back whatever has changed since.
import { numbersSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import type { Facts } from '../pages/facts.js';
import { ByteReader } from '../pages/numbers.js';
import { bytesSql, RowWriter } from '../pages/table.js';
import { packFacts, unpackFacts } from '../pages/user-pages.js';

export interface ImportedCounts {
  importId: number;
  /** Its start, in epoch seconds. */
  day: number;
  /** -1 for a half-written row of an earlier import, which this one took back. */
  sign: 1 | -1;
  facts: Facts;
}

export async function saveImportedCounts(transaction: Transaction, records: ImportedCounts[]): Promise<void> {
  const writer = new RowWriter(transaction, 'imported_counts (import_id, time, sign, facts)');
  for (const { importId, day, sign, facts } of records)
    await writer.add(
      `${importId}, to_timestamp(${day}), ${sign}, ${bytesSql(Buffer.concat(packFacts(facts)))}`,
    );
  await writer.flush();
}

const BYTES_AT_ONCE = 2 * 1024 * 1024;

/** The records that meet a condition, some at a time and in order of day and sign, each with the id of its row. */
export async function* readImportedCounts(
  transaction: Transaction,
  condition: string,
): AsyncGenerator<(ImportedCounts & { id: number })[]> {
  const { rows: groups } = await transaction.query<{ ids: number[] }>(`
    SELECT json_agg(id) AS ids
    FROM (SELECT id, sum(length(facts)) OVER (ORDER BY time, sign, id) AS bytes FROM imported_counts WHERE ${condition}) sized
    GROUP BY bytes / ${BYTES_AT_ONCE} ORDER BY min(bytes)`);
  for (const { ids } of groups) {
    const { rows } = await transaction.query(`
      SELECT id::float8, import_id AS "importId", date_part('epoch', time) AS day, sign, facts
      FROM imported_counts WHERE id = ANY (${numbersSql(ids, 'bigint')})`);
    yield rows.map((row) => ({ ...row, facts: unpackFacts(new ByteReader(row.facts)) }));
  }
}

/** Removes a user from the records of some days, and of those where a row was taken back and may have left no count. */
export async function dropImportedCounts(
  transaction: Transaction,
  user: number,
  days: number[],
): Promise<void> {
  const ofDays = `date_part('epoch', time) IN (SELECT unnest(${numbersSql(days, 'bigint')}))
    OR time IN (SELECT time FROM imported_counts WHERE sign < 0)`;
  for await (const records of readImportedCounts(transaction, ofDays)) {
    const found = records.filter(({ facts }) => facts.users.includes(user));
    const ids = numbersSql(
      found.map(({ id }) => id),
      'bigint',
    );
    await transaction.query(`DELETE FROM imported_counts WHERE id = ANY (${ids})`);
    for (const record of found) record.facts = record.facts.filter((at) => record.facts.users[at] !== user);
    await saveImportedCounts(
      transaction,
      found.filter(({ facts }) => facts.length > 0),
    );
  }
}
