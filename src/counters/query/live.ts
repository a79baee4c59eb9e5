import pLimit, { type LimitFunction } from 'p-limit';
import { type Pool, type Transaction, transact } from '../../database/pool.js';
import type { Store } from '../database/store.js';
import { findRing } from '../ring/ring.js';
import { type Live, OpenSlices } from './open-slices.js';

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
export async function withSnapshot<T>(store: Store, read: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  const askedAt = performance.now();
  const ring = await transact(store.pool, 'read', (transaction) => findRing(store, transaction));
  const reader = readers.get(store.pool) ?? { inTurn: pLimit(1) };
  readers.set(store.pool, reader);
  return transact(store.pool, 'read', async (transaction) => {
    const live = await reader.inTurn(async () => {
      const slices = reader.slices?.isOf(ring) ? reader.slices : new OpenSlices(ring);
      // A failure may leave it half updated.
      reader.slices = undefined;
      const updated = await slices.update(transaction, askedAt);
      reader.slices = slices;
      clearTimeout(reader.expiry);
      reader.expiry = setTimeout(() => delete reader.slices, KEEP_MS).unref();
      return updated;
    });
    return read({ transaction, live, sliceSeconds: ring.sliceSeconds });
  });
}
