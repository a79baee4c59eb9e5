import {
  condition,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { CounterActivities } from '../activities/counters.js';
import type { Parcel } from '../counters/parcel.js';
import { latestSliceAt } from '../counters/slices.js';
import { PARCEL_SIGNAL } from './counters-protocol.js';

// A local activity's arguments are not recorded, so these add no second copy of a parcel to the history.
// Each is tried once, since their retries would add to it, and each has a way on if it fails.
const { writeToRing, findUncommitted } = proxyLocalActivities<CounterActivities>({
  startToCloseTimeout: '30s',
  retry: { maximumAttempts: 1 },
});

// These are retried for as long as the database is away, which adds nothing to the history.
const { commitParcels, commitSlice } = proxyActivities<CounterActivities>({
  startToCloseTimeout: '1h',
  heartbeatTimeout: '15s',
  retry: { maximumInterval: '15s' },
});

/** Well under Temporal's limit for an activity's arguments. */
const COMMIT_BYTES = 400_000;

/**
 * Holds one producer's parcels until they are in the ledger. Each goes into the ring, for its slice's schedule
 * to commit. Whatever has not been committed some time later, for whatever reason, is committed from here.
 */
export async function intake(): Promise<{ parcels: number; batchesRepaired: number }> {
  const arrived: Parcel[] = [];
  let pending: { parcels: Parcel[]; settleAt: number }[] = [];
  const result = { parcels: 0, batchesRepaired: 0 };
  setHandler(defineSignal<[Parcel]>(PARCEL_SIGNAL), (parcel) => void arrived.push(parcel));

  while (arrived.length > 0 || pending.length > 0) {
    if (arrived.length > 0) {
      const parcels = arrived.splice(0);
      result.parcels += parcels.length;
      pending.push({ parcels, settleAt: await writeToRing(...parcels).catch(() => 0) });
    }
    const now = Date.now();
    const due = pending.filter(({ settleAt }) => settleAt <= now);
    pending = pending.filter(({ settleAt }) => settleAt > now);
    if (due.length > 0) result.batchesRepaired += await settle(due.flatMap(({ parcels }) => parcels));
    else
      await condition(() => arrived.length > 0, Math.min(...pending.map(({ settleAt }) => settleAt)) - now);
  }
  return result;
}

async function settle(parcels: Parcel[]): Promise<number> {
  const uncommitted = await findUncommitted(...parcels).catch(() => parcels.map(() => true));
  const missing = parcels.filter((_, index) => uncommitted[index]);
  let committed = 0;
  while (missing.length > 0) {
    let bytes = 0;
    const fitting = missing.filter((parcel) => {
      bytes += parcel.length;
      return bytes <= COMMIT_BYTES;
    });
    committed += await commitParcels(...missing.splice(0, Math.max(1, fitting.length)));
  }
  return committed;
}

/** Started by a ring position's schedule: commits the slice that is at that position. */
export async function collectSlice(
  position: number,
  sliceSeconds: number,
): Promise<{ slice: string; batches: number }> {
  const { searchAttributes, startTime } = workflowInfo();
  const [scheduled = startTime] = (searchAttributes.TemporalScheduledStartTime ?? []) as Date[];
  const slice = latestSliceAt(position, scheduled.getTime(), sliceSeconds);
  return { slice: new Date(slice).toISOString(), batches: await commitSlice(slice, sliceSeconds) };
}

/** Does nothing, for ever. Clients read the policy from its memo, which needs no worker. */
export async function clientPolicy(): Promise<void> {
  await condition(() => false);
}
