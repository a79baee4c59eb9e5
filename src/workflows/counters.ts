// An event's way from an app into the reporting database:
//
//     log() → parcel → intake → the ring → collectSlice → commit
//                        └─ what is still not committed later ─↗
import {
  condition,
  defineSignal,
  patched,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { CounterActivities } from '../activities/counters.js';
import type { Parcel } from '../counters/parcel.js';
import { latestSliceAt } from '../counters/slices.js';
import { EPOCH_BYTES, EPOCH_SENDS, PARCEL_SIGNAL } from './counters-protocol.js';

// A local activity's arguments are not recorded, so these add no second copy of a parcel to the history.
// Each is tried once, since their retries would add to it, and each has a way on if it fails.
const { writeToRing, findUncommitted } = proxyLocalActivities<CounterActivities>({
  startToCloseTimeout: '30s',
  retry: { maximumAttempts: 1 },
});

const { commitParcels: commitAtOnce } = proxyLocalActivities<CounterActivities>({
  startToCloseTimeout: '5m',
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
/** Parcels that come to less take less memory than their workflow does. */
const SMALL_BYTES = 100_000;

/**
 * Holds one producer's parcels until they are in the ledger. Each goes into the ring, for its slice's schedule
 * to commit. Whatever has not been committed some time later, for whatever reason, is committed from here.
 *
 * A worker keeps every running intake's parcels in memory. So a full one, which its producer has left, does not wait.
 */
export async function intake(): Promise<{ parcels: number; batchesRepaired: number }> {
  const arrived: Parcel[] = [];
  let pending: { parcels: Parcel[]; settleAt: number }[] = [];
  const result = { parcels: 0, batchesRepaired: 0 };
  let bytes = 0;
  const isFull = (): boolean =>
    bytes >= EPOCH_BYTES || (result.parcels >= EPOCH_SENDS && bytes >= SMALL_BYTES);
  setHandler(defineSignal<[Parcel]>(PARCEL_SIGNAL), (parcel) => void arrived.push(parcel));

  while (arrived.length > 0 || pending.length > 0) {
    if (arrived.length > 0) {
      const parcels = arrived.splice(0);
      result.parcels += parcels.length;
      for (const parcel of parcels) bytes += parcel.length;
      const all = (): Parcel[] => [...pending.flatMap((held) => held.parcels), ...parcels];
      if (isFull() && patched('commit-when-full') && (await tryCommit(all()))) {
        pending = [];
        continue;
      }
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

function tryCommit(parcels: Parcel[]): Promise<boolean> {
  return commitAtOnce(...parcels).then(
    () => true,
    () => false,
  );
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
