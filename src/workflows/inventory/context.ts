import { uuid4, workflowInfo } from '@temporalio/workflow';
import type { Run, RunName } from '../../inventory/job/run.js';
import type { JobState } from '../../inventory/job/summary.js';
import type { Round } from '../../inventory/steps/plan.js';
import type { JobContext } from '../job/context.js';
import { trackProgress } from '../job/progress.js';
import { type InventoryInput, type JobProgress, jobKeyOf, newProgress } from '../job/protocol.js';
import { type JobActivities, jobActivities } from './activities.js';

/** The states whose steps may be local activities. */
const BRIEF_STATES: JobState[] = ['Plan', 'Transfer', 'Manifest', 'Index', 'Prune'];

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

/** What the steps of one run of an inventory share. */
export interface Context extends Carried, JobContext {
  input: InventoryInput;
  activities: JobActivities;
  /** Whether a reader may have seen the report's checksum. */
  published: boolean;
}

export function createContext(input: InventoryInput, carried: Carried = begin(input)): Context {
  const { progress } = carried;
  const update = trackProgress(input, progress, input.localSteps ? BRIEF_STATES : []);
  return {
    ...carried,
    input,
    activities: jobActivities({ input, progress, update }),
    update,
    published: false,
  };
}

function begin({ job, scheduledAt }: InventoryInput): Carried {
  return {
    name: { jobKey: jobKeyOf(workflowInfo().workflowId), runId: uuid4() },
    progress: { ...newProgress(job, Date.now()), scheduled: scheduledAt !== undefined },
    stalledSeconds: 0,
  };
}
