import { type Transaction, transact } from '../../database/pool.js';
import { type Batch, type Counts, emptyCounts } from '../batch.js';
import { addBatches } from '../commit.js';
import { newBatches } from '../ledger.js';
import { findRing, liveSlices, scanSlices } from '../ring.js';
import type { Store } from '../store.js';
import { loadWatchFilter } from '../watchlist.js';

export interface Snapshot {
  transaction: Transaction;
  /** What the ring holds and the snapshot's ledger lacks. */
  live: Counts;
  sliceSeconds: number;
}

/**
 * Reads the ring, and only then takes the snapshot. So a batch that is committed meanwhile is seen in one of
 * them, and since ledger and totals come from the same snapshot, never in both.
 */
export async function withSnapshot<T>(store: Store, read: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  const ring = await transact(store.pool, 'read', (transaction) => findRing(store, transaction));
  const scanned: Batch[][] = [];
  await scanSlices(ring, liveSlices(ring, Date.now()), async (batches) => void scanned.push(batches));
  return transact(store.pool, 'read', async (transaction) => {
    const live = emptyCounts();
    if (scanned.length > 0) {
      const batches = await newBatches(transaction, scanned.flat());
      addBatches(live, batches, ring.sliceSeconds, await loadWatchFilter(transaction));
    }
    return read({ transaction, live, sliceSeconds: ring.sliceSeconds });
  });
}
