import pLimit from 'p-limit';
import { pMapIterable } from 'p-map';
import { commitBatches } from '../counters/database/commit.js';
import { newBatches } from '../counters/database/ledger.js';
import { applyRetention } from '../counters/database/retention.js';
import { gatherBatches, type Parcel, unpackParcel } from '../counters/parcel.js';
import { clearSlice, type Ring, scanSlice, writeToSlice } from '../counters/ring/ring.js';
import { sliceOf, timetableOf } from '../counters/slices.js';
import { type Pool, transact } from '../database/pool.js';
import { runActivity } from './activity.js';

export interface CounterActivities {
  /** Returns the time by which the slice's schedule should have committed them. */
  writeToRing(...parcels: Parcel[]): Promise<number>;
  /** For each parcel, whether the ledger lacks any of its batches. */
  findUncommitted(...parcels: Parcel[]): Promise<boolean[]>;
  /** These two return how many batches were new. */
  commitParcels(...parcels: Parcel[]): Promise<number>;
  commitSlice(slice: number, sliceSeconds: number): Promise<number>;
}

export function createCounterActivities(pool: Pool, ring: Ring, retentionDays?: number): CounterActivities {
  // Commits take turns in the database anyway. Taking them here too, only one has its batches in memory.
  const inTurn = pLimit(1);
  return {
    writeToRing: (...parcels) =>
      runActivity(async () => {
        if (ring.servers.length === 0) return 0;
        const slice = sliceOf(Date.now(), ring.sliceSeconds);
        await writeToSlice(ring, slice, parcels);
        return slice + timetableOf(ring.sliceSeconds).settle * 1000;
      }),

    findUncommitted: (...parcels) =>
      runActivity(async () => {
        const contents = await Promise.all(parcels.map(unpackParcel));
        const fresh = new Set(
          await transact(pool, 'read', (transaction) => newBatches(transaction, contents.flat())),
        );
        return contents.map((batches) => batches.some((batch) => fresh.has(batch)));
      }),

    commitParcels: (...parcels) =>
      runActivity(async () => {
        let committed = 0;
        await inTurn(async () => {
          for await (const batches of gatherBatches(pMapIterable(parcels, unpackParcel, { concurrency: 2 })))
            committed += await commitBatches(pool, batches, ring.sliceSeconds);
        });
        return committed;
      }),

    commitSlice: (slice, sliceSeconds) =>
      runActivity(async () => {
        // The schedule may be from before the slice length was changed.
        const scheduled = { ...ring, sliceSeconds };
        const hasEnded = Date.now() >= slice + sliceSeconds * 1000;
        let committed = 0;
        await scanSlice(scheduled, slice, { read: new Set() }, async (batches) => {
          committed += await commitBatches(pool, batches, ring.sliceSeconds);
        });
        if (hasEnded && committed > 0) await clearSlice(scheduled, slice);
        if (retentionDays !== undefined) await applyRetention(pool, retentionDays, Date.now());
        return committed;
      }),
  };
}
