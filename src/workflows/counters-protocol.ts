// What clients, workers and the counters' workflows agree on. It imports nothing, so all three can load it.

export const COUNTERS_QUEUE = 'stocktake-counters';

/** Carries one parcel to an intake workflow. */
export const PARCEL_SIGNAL = 'parcel';

// The sender has to bound a history: while the workers are down nothing else can, and Temporal terminates a
// run that grows too large, with all that it has acknowledged. At either limit it moves on to a new intake.
export const EPOCH_SENDS = 200;
export const EPOCH_BYTES = 4_000_000;

/** The workflow whose memo holds the policy for clients. */
export const POLICY_WORKFLOW_ID = 'counters/policy';

export function collectionScheduleId(position: number): string {
  return `counters/collect/${position}`;
}
