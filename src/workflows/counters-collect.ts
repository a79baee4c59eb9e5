import { condition, workflowInfo } from '@temporalio/workflow';
import { latestSliceAt } from '../counters/slices.js';
import { commitSlice } from './counters-commit.js';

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
