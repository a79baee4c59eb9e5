import { createHash } from 'node:crypto';
import type { Transaction } from '../database/pool.js';
import type { Batch } from './batch.js';

/** The batches that have not been committed, each once. This is all the de-duplication there is. */
export async function newBatches(transaction: Transaction, batches: Batch[]): Promise<Batch[]> {
  const { rows } = await transaction.query<{ position: number }>(
    `SELECT min(position)::int - 1 AS position
     FROM unnest($1::uuid[], $2::bigint[]) WITH ORDINALITY AS batch (producer, sequence, position)
     WHERE NOT coalesce((SELECT sequences @> sequence FROM ledger WHERE producer = batch.producer), false)
     GROUP BY producer, sequence
     ORDER BY 1`,
    idsOf(batches),
  );
  return rows.map(({ position }) => batches[position] as Batch);
}

export async function enterBatches(transaction: Transaction, batches: Batch[]): Promise<void> {
  await transaction.query(
    `INSERT INTO ledger
     SELECT producer, range_agg(int8range(sequence, sequence + 1))
     FROM unnest($1::uuid[], $2::bigint[]) AS batch (producer, sequence)
     GROUP BY producer
     ON CONFLICT (producer) DO UPDATE SET sequences = ledger.sequences + excluded.sequences`,
    idsOf(batches),
  );
}

function idsOf(batches: Batch[]): [producers: string[], sequences: number[]] {
  const digest = (producer: string): string =>
    createHash('sha256').update(producer, 'utf16le').digest('hex').slice(0, 32);
  return [batches.map(({ producer }) => digest(producer)), batches.map(({ sequence }) => sequence)];
}
