import pLimit, { type LimitFunction } from 'p-limit';
import { UsageError } from '../../base/errors.js';
import { type Pool, type Transaction, transact } from '../../database/pool.js';
import { type Counters, findRing } from '../database/counters.js';
import { type Live, OpenSlices } from './open-slices.js';
import { type Answer, type MaybePartial, markPartial } from './types.js';

export interface Snapshot {
  transaction: Transaction;
  /** What the ring holds and the snapshot's ledger lacks. */
  live: Live;
  sliceSeconds: number;
}

interface Reader {
  inTurn: LimitFunction;
  slices?: OpenSlices;
  expiry?: NodeJS.Timeout;
}

/** A process that has stopped asking gives the memory back. */
const KEEP_MS = 120_000;

const readers = new WeakMap<Pool, Reader>();

/** Queries share what has been read of the ring. They take their snapshots in turn, so it only moves forward. */
export async function withSnapshot<Row extends MaybePartial>(
  counters: Counters,
  read: (snapshot: Snapshot) => Promise<Row[]>,
  limitSeconds?: number,
): Promise<Answer<Row>> {
  const askedAt = performance.now();
  const ring = await transact(counters.pool, 'read', (transaction) => findRing(counters, transaction));
  const reader = readers.get(counters.pool) ?? { inTurn: pLimit(1) };
  readers.set(counters.pool, reader);
  return transact(counters.pool, 'read', (transaction) =>
    withinLimit(transaction, limitSeconds, async () => {
      const { live, isPartial } = await reader.inTurn(async () => {
        const slices = reader.slices?.isOf(ring) ? reader.slices : new OpenSlices(ring);
        // A failure may leave it half updated.
        reader.slices = undefined;
        const updated = await slices.update(transaction, askedAt);
        reader.slices = slices;
        clearTimeout(reader.expiry);
        reader.expiry = setTimeout(() => delete reader.slices, KEEP_MS).unref();
        return { live: updated, isPartial: slices.isPartial };
      });
      const rows = await read({ transaction, live, sliceSeconds: ring.sliceSeconds });
      return isPartial ? markPartial(rows) : rows;
    }),
  );
}

const QUERY_CANCELED = '57014';

async function withinLimit<T>(
  transaction: Transaction,
  seconds: number | undefined,
  work: () => Promise<T>,
): Promise<T> {
  if (!seconds) return work();
  await transaction.query(`SET LOCAL statement_timeout = ${Math.ceil(seconds * 1000)}`);
  return work().catch((error) => {
    if (error.code !== QUERY_CANCELED) throw error;
    throw new UsageError(`The query takes more than ${seconds} seconds. Narrow the range.`);
  });
}
