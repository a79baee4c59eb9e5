import { CancellationScope, CancelledFailure, uuid4, workflowInfo } from '@temporalio/workflow';
import type { Run, RunName } from '../../inventory/job/run.js';
import type { Round } from '../../inventory/steps/plan.js';
import { type JobActivities, jobActivities } from './activities.js';
import { trackProgress, type Update } from './progress.js';
import { type InventoryInput, type JobInput, type JobProgress, jobKeyOf, newProgress } from './protocol.js';

/** What planning has settled for the whole run, and the groups to read next. */
export interface Plan {
  run: Run;
  round: Round;
}

/** All that a long run carries from one history into the next. */
export interface Carried {
  name: RunName;
  progress: JobProgress;
  /** Absent in the first history. */
  plan?: Plan;
  /** How long the run has waited since it last covered anything. */
  stalledSeconds: number;
}

/** What a run of any kind of job has. */
export interface JobContext {
  input: JobInput;
  progress: JobProgress;
  update: Update;
}

/** What the steps of one run of an inventory share. */
export interface Context extends Carried, JobContext {
  input: InventoryInput;
  activities: JobActivities;
  /** Whether a reader may have seen the report's checksum. */
  published: boolean;
}

export function createContext(input: InventoryInput, carried: Carried = begin(input)): Context {
  const update = trackProgress(input, carried.progress);
  return { ...carried, input, activities: jobActivities(input), update, published: false };
}

function begin({ job, scheduledAt }: InventoryInput): Carried {
  return {
    name: { jobKey: jobKeyOf(workflowInfo().workflowId), runId: uuid4() },
    progress: { ...newProgress(job, Date.now()), scheduled: scheduledAt !== undefined },
    stalledSeconds: 0,
  };
}

/** An activity may finish although it was cancelled, and neither the checksum nor a new history would notice. */
export function stopIfCancelled(): void {
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The job was cancelled.');
}
