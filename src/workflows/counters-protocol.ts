// What clients, workers and the counters' workflows agree on. It imports nothing, so all three can load it.

export const COUNTERS_QUEUE = 'stocktake-counters';

/** Carries one parcel to an intake workflow. */
export const PARCEL_SIGNAL = 'parcel';

/** The workflow whose memo holds the policy for clients. */
export const POLICY_WORKFLOW_ID = 'counters/policy';

export function collectionScheduleId(position: number): string {
  return `counters/collect/${position}`;
}
