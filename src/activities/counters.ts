import type { InjectedSinks } from '@temporalio/worker';
import type { Sinks } from '@temporalio/workflow';
import pLimit from 'p-limit';
import { pMapIterable } from 'p-map';
import { messageOf } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { commitBatches } from '../counters/database/commit.js';
import { newBatches } from '../counters/database/ledger.js';
import { applyRetention } from '../counters/database/retention.js';
import { gatherBatches, type Parcel, unpackParcel } from '../counters/parcel.js';
import { isDoneWithin } from '../counters/producer/timers.js';
import { clearSlice, type Ring, scanSlice, writeToSlice } from '../counters/ring/ring.js';
import { sliceOf, timetableOf } from '../counters/slices.js';
import { type Pool, transact } from '../database/pool.js';
import { runActivity } from './activity.js';

export interface CounterActivities {
  /** The length of the slices by which an intake waits before it checks the ledger. */
  readSliceSeconds(): Promise<number>;
  /**
   * For the intakes that 0.1.0 began. Returns the time by which the slice's schedule should have committed the
   * parcels, or null if there are none.
   */
  writeToRing(...parcels: Parcel[]): Promise<number | null>;
  /** For each parcel, whether the ledger lacks any of its batches. */
  findUncommitted(...parcels: Parcel[]): Promise<boolean[]>;
  /** These two return how many batches were new. */
  commitParcels(...parcels: Parcel[]): Promise<number>;
  commitSlice(slice: number, sliceSeconds: number): Promise<number>;
}

export interface CounterSinks extends Sinks {
  counters: {
    /** Lets queries see the parcels: puts them in the ring or, failing that, commits them. Either may fail. */
    showParcels(parcels: Parcel[]): void;
  };
}

/** Without a ring nothing waits for a slice to end, so a commit that failed can be repaired sooner. */
const RINGLESS_SLICE_SECONDS = 60;
/** While a commit is held up, any more parcels than these are left to their intakes. */
const MOST_WAITING_PARCELS = 1000;
/**
 * How long a workflow task waits for the ring. Temporal repeats a task that takes ten seconds, sink and all, so without
 * a limit a slow memcached would keep an intake from ever committing.
 */
const RING_WAIT_MS = 5000;

/** What a worker does for the counters' workflows. */
export function createCounterWork(
  pool: Pool,
  ring: Ring,
  log: Logger,
  retentionDays?: number,
): { activities: CounterActivities; sinks: InjectedSinks<CounterSinks> } {
  // Commits take turns in the database anyway. Taking them here too, only one has its batches in memory.
  const inTurn = pLimit(1);
  const waiting: Parcel[] = [];

  async function commit(parcels: Parcel[]): Promise<number> {
    let committed = 0;
    for await (const batches of gatherBatches(pMapIterable(parcels, unpackParcel, { concurrency: 2 })))
      committed += await commitBatches(pool, batches, ring.sliceSeconds);
    return committed;
  }

  /** The workflow task waits for this, so it does not wait for the database. */
  async function showParcels(parcels: Parcel[]): Promise<void> {
    try {
      if (ring.servers.length > 0)
        return await writeToSlice(ring, sliceOf(Date.now(), ring.sliceSeconds), parcels);
    } catch (error) {
      log.warn(`Committing at once, since memcached failed: ${messageOf(error)}`);
    }
    if (waiting.length >= MOST_WAITING_PARCELS) return;
    waiting.push(...parcels);
    inTurn(() => commit(waiting.splice(0))).catch((error) =>
      log.warn(`A commit failed, and intake will repeat it: ${messageOf(error)}`),
    );
  }

  const activities: CounterActivities = {
    readSliceSeconds: async () =>
      Math.min(ring.sliceSeconds, ring.servers.length > 0 ? Infinity : RINGLESS_SLICE_SECONDS),

    writeToRing: (...parcels) =>
      runActivity(async () => {
        if (parcels.length === 0) return null;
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

    commitParcels: (...parcels) => runActivity(() => inTurn(commit, parcels)),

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
  const fn = async (_: unknown, parcels: Parcel[]): Promise<void> => {
    await isDoneWithin(RING_WAIT_MS, showParcels(parcels));
  };
  return { activities, sinks: { counters: { showParcels: { fn } } } };
}
