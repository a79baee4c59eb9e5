import { createHash } from 'node:crypto';
import { numbersSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import type { Batch } from '../batch.js';

/** The batches that have not been committed, each once. This is all the de-duplication there is. */
export async function newBatches(transaction: Transaction, batches: Batch[]): Promise<Batch[]> {
  if (batches.length === 0) return [];
  const { rows } = await transaction.query<{ positions: number[] | null }>(`
    SELECT json_agg(position ORDER BY position) AS positions FROM (
      SELECT min(position) - 1 AS position
      FROM ${idsSql(batches)} WITH ORDINALITY AS batch (producer, sequence, position)
      WHERE NOT EXISTS (SELECT FROM ledger WHERE producer = batch.producer AND sequences @> sequence)
      GROUP BY producer, sequence
    ) fresh`);
  return rows[0]?.positions?.map((position) => batches[position] as Batch) ?? [];
}

export async function enterBatches(transaction: Transaction, batches: Batch[]): Promise<void> {
  await transaction.query(`
    INSERT INTO ledger
    SELECT producer, range_agg(int8range(sequence, sequence + 1))
    FROM ${idsSql(batches)} AS batch (producer, sequence)
    GROUP BY producer
    ON CONFLICT (producer) DO UPDATE SET sequences = ledger.sequences + excluded.sequences`);
}

/** A commit asks for each batch's several times. */
const digests = new WeakMap<Batch, string>();

function digestOf(batch: Batch): string {
  const digest =
    digests.get(batch) ?? createHash('sha256').update(batch.producer, 'utf16le').digest('hex').slice(0, 32);
  digests.set(batch, digest);
  return digest;
}

function idsSql(batches: Batch[]): string {
  const sequences = batches.map(({ sequence }) => sequence);
  return `unnest('{${batches.map(digestOf)}}'::uuid[], ${numbersSql(sequences, 'bigint')})`;
}
