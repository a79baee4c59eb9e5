// An event's way from an app into the reporting database:
//
//     log() → parcel → intake → the ring → collectSlice → commit
//                        └─ what is still not committed later ─↗
import {
  condition,
  defineSignal,
  proxyLocalActivities,
  proxySinks,
  setHandler,
  sleep,
} from '@temporalio/workflow';
import type { CounterActivities, CounterSinks } from '../activities/counters.js';
import type { Parcel } from '../counters/parcel.js';
import { sliceOf, timetableOf } from '../counters/slices.js';
import { settle, tryCommit, writeToRing } from './counters-commit.js';
import { EPOCH_BYTES, EPOCH_SENDS, PARCEL_SIGNAL } from './counters-protocol.js';

// A sink is a call to the worker that leaves nothing in the history, and so costs Temporal nothing. It gives no answer
// and may be repeated or lost, which suits the ring: the ledger ignores copies, and intake commits what is missing.
const { counters } = proxySinks<CounterSinks>();
const { readSliceSeconds } = proxyLocalActivities<CounterActivities>({ startToCloseTimeout: '30s' });

/** Parcels that come to less take less memory than their workflow does. */
const SMALL_BYTES = 100_000;

interface IntakeResult {
  parcels: number;
  batchesRepaired: number;
}

/** Parcels that are not known to be committed, and when to see to that. */
interface Held {
  parcels: Parcel[];
  settleAt: number;
}

/**
 * Holds one producer's parcels until they are in the ledger. Each goes into the ring, for its slice's schedule
 * to commit. Whatever has not been committed some time later, for whatever reason, is committed from here.
 *
 * A worker keeps every running intake's parcels in memory. So a full one, which its producer has left, does not wait.
 */
export async function intake(): Promise<IntakeResult> {
  const arrived: Parcel[] = [];
  setHandler(defineSignal<[Parcel]>(PARCEL_SIGNAL), (parcel) => void arrived.push(parcel));
  // Every history of 0.1.0 begins with this activity, and has a time as its result. `patched` would tell the two apart
  // too, but writes a search attribute, which costs Temporal as much as a signal or two.
  const first = arrived.length;
  const recorded = await writeToRing().catch(() => 0);
  if (recorded !== null)
    return intakeOfFirstRelease(arrived, { parcels: arrived.splice(0, first), settleAt: recorded });

  const sliceSeconds = await readSliceSeconds();
  const result = { parcels: 0, batchesRepaired: 0 };
  const held: Held[] = [];
  let bytes = 0;
  let timer: Promise<void> | undefined;
  while (arrived.length > 0 || held.length > 0) {
    if (arrived.length > 0) {
      const parcels = arrived.splice(0);
      result.parcels += parcels.length;
      for (const parcel of parcels) bytes += parcel.length;
      const settleAt = sliceOf(Date.now(), sliceSeconds) + timetableOf(sliceSeconds).settle * 1000;
      held.push({ parcels, settleAt });
      const isFull = bytes >= EPOCH_BYTES || (result.parcels >= EPOCH_SENDS && bytes >= SMALL_BYTES);
      if (isFull && (await tryCommit(held.flatMap((some) => some.parcels)))) held.length = 0;
      else counters.showParcels(parcels);
    }
    const due = takeDue(held);
    if (due.length > 0) result.batchesRepaired += await settle(due);
    else if (held.length > 0) {
      // Later parcels are never due sooner, so one timer serves a whole slice.
      timer ??= sleep(untilDue(held)).then(() => {
        timer = undefined;
      });
      await Promise.race([timer, condition(() => arrived.length > 0)]);
    }
  }
  return result;
}

/** An intake that 0.1.0 began has a local activity and a new timer for each signal, and must go on so. */
async function intakeOfFirstRelease(arrived: Parcel[], first: Held): Promise<IntakeResult> {
  const result = { parcels: first.parcels.length, batchesRepaired: 0 };
  const held = [first];
  while (held.length > 0) {
    const due = takeDue(held);
    if (due.length > 0) result.batchesRepaired += await settle(due);
    else if (held.length > 0) await condition(() => arrived.length > 0, untilDue(held));
    const parcels = arrived.splice(0);
    result.parcels += parcels.length;
    if (parcels.length > 0)
      held.push({ parcels, settleAt: (await writeToRing(...parcels).catch(() => 0)) ?? 0 });
  }
  return result;
}

/** Removes the parcels that are due from `held`. */
function takeDue(held: Held[]): Parcel[] {
  const due: Parcel[] = [];
  for (const some of held.splice(0)) {
    if (some.settleAt <= Date.now()) due.push(...some.parcels);
    else held.push(some);
  }
  return due;
}

function untilDue(held: Held[]): number {
  return Math.min(...held.map(({ settleAt }) => settleAt)) - Date.now();
}
