// How the counters' workflows commit to the reporting database.
import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { CounterActivities } from '../activities/counters.js';
import type { Parcel } from '../counters/parcel.js';

// A local activity's arguments are not recorded, so these add no second copy of a parcel to the history.
// Each is tried once, since their retries would add to it, and each has a way on if it fails.
export const { writeToRing, findUncommitted } = proxyLocalActivities<CounterActivities>({
  startToCloseTimeout: '30s',
  retry: { maximumAttempts: 1 },
});

const { commitParcels: commitAtOnce } = proxyLocalActivities<CounterActivities>({
  startToCloseTimeout: '5m',
  retry: { maximumAttempts: 1 },
});

// These are retried for as long as the database is away, which adds nothing to the history.
export const { commitParcels, commitSlice } = proxyActivities<CounterActivities>({
  startToCloseTimeout: '1h',
  heartbeatTimeout: '15s',
  retry: { maximumInterval: '15s' },
});

/** Well under Temporal's limit for an activity's arguments. */
const COMMIT_BYTES = 400_000;

/** Whether it succeeded. */
export function tryCommit(parcels: Parcel[]): Promise<boolean> {
  return commitAtOnce(...parcels).then(
    () => true,
    () => false,
  );
}

/** Commits those of the parcels that the ledger lacks, however long that takes. Gives the number of new batches. */
export async function settle(parcels: Parcel[]): Promise<number> {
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
