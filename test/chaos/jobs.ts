import { WorkflowExecutionAlreadyStartedError, WorkflowFailedError } from '@temporalio/client';
import { messageOf } from '../../src/base/errors.js';
import { jobId } from '../../src/inventory/job/build.js';
import type { JobResult } from '../../src/inventory/job/job.js';
import { reconcileJobId } from '../../src/reconcile/job/job.js';
import type { Reconciled } from '../../src/reconcile/job/run.js';
import {
  type AnyJob,
  INVENTORY_WORKFLOW,
  jobStartOptions,
  RECONCILE_WORKFLOW,
  ROLE_QUEUES,
} from '../../src/workflows/job/protocol.js';
import { reconciliationOf } from './configurations.js';
import type { Destination } from './destination.js';
import { STORE_OBJECTS } from './sources.js';
import { PATIENCE_MS, persist, repeat } from './waiting.js';
import { SETTINGS, type World } from './world.js';

const DAY_MS = 86_400_000;
const FULL_DISK = /ENOSPC|No space left/;

export type Jobs = ReturnType<typeof keepJobsRunning>;

const idOf = (job: AnyJob) => ('with' in job ? reconcileJobId(job) : jobId(job));

/** Jobs start as a schedule would start them, but directly, since a schedule cannot ask for such small files. */
function startOptions(job: AnyJob, keep?: number) {
  return jobStartOptions({
    job,
    queues: { steps: ROLE_QUEUES.workflow, copy: ROLE_QUEUES.copy, transfer: ROLE_QUEUES.transfer },
    heartbeatSeconds: SETTINGS.heartbeatSeconds,
    waitSeconds: 900,
    recordsUsage: true,
    ...(keep && {
      // The store's reports are indexed in two parts, and the others in one.
      upkeep: { keep, maxLossPercent: 50, objectsPerIndexPart: STORE_OBJECTS * 0.75 },
      // Each report takes the next free minute. From today they would soon be in the future, and never be pruned.
      scheduledAt: Date.now() - DAY_MS,
    }),
  });
}

/** Runs each configuration, and a reconciliation, again as soon as it has ended. */
export function keepJobsRunning(world: World, destinations: Destination[]) {
  const { temporal, findings } = world;
  const results: JobResult[] = [];
  const reconciled: Reconciled[] = [];
  /** The runs in progress by workflow id, each with the ways in which a fault has entitled it to end. */
  const running = new Map<string, { mayEndAs: Set<string>; diskWasFull: boolean }>();
  let diskIsFull = false;

  /** Whether the job did all its work. */
  async function run(job: AnyJob, keep?: number) {
    const [workflowId, type] = [idOf(job), 'with' in job ? RECONCILE_WORKFLOW : INVENTORY_WORKFLOW];
    const state = { mayEndAs: new Set<string>(), diskWasFull: diskIsFull };
    running.set(workflowId, state);
    await persist(() =>
      temporal.workflow.start(type, { ...startOptions(job, keep), workflowId }).catch((error) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }),
    );
    const outcome = await outcomeOf(workflowId);
    running.delete(workflowId);
    findings.print(`    ${workflowId} ended`);

    function excuse(name: string, message: string) {
      if (state.mayEndAs.has(name)) findings.count('jobs cancelled or terminated');
      else if (state.diskWasFull && FULL_DISK.test(message)) findings.count('jobs failed on the full disk');
      else findings.violate('progress', `Job ${workflowId} failed: ${message}`);
      return false;
    }
    if (outcome instanceof WorkflowFailedError) return excuse(outcome.cause.name, outcome.cause.message);
    if ('orphans' in outcome) reconciled.push(outcome);
    else {
      results.push(outcome);
      // What stops a job after its checksum is only a warning.
      const { warning } = outcome;
      if (warning) return excuse(warning.includes('was cancelled') ? 'CancelledFailure' : 'Error', warning);
    }
    findings.count('jobs done');
    return true;
  }

  /** A job may be held up by one fault after another, so it has twice the usual time. */
  function outcomeOf(workflowId: string) {
    const deadline = Date.now() + 2 * PATIENCE_MS;
    const result = () =>
      temporal
        .withDeadline(deadline, () => temporal.workflow.getHandle(workflowId).result())
        .catch((error) => {
          if (error instanceof WorkflowFailedError) return error;
          throw error;
        });
    return persist<JobResult | Reconciled | WorkflowFailedError>(result, 2 * PATIENCE_MS);
  }

  /** The function that this returns ends the runs, but only with one that went well. */
  function keepRunning(next: () => AnyJob, destination?: Destination) {
    let wentWell = false;
    async function runNext() {
      const job = next();
      wentWell = await run(job, destination?.keep).catch((error) => {
        findings.violate('progress', `Job ${idOf(job)} is stuck: ${messageOf(error)}`);
        return false;
      });
      await destination?.look();
    }
    const stop = repeat(100, runNext);
    return async () => {
      await stop();
      // The faults are mended by now, so this run has no excuse: it gives a result or a violation.
      if (!wentWell) await runNext();
    };
  }

  const reconciliation = reconciliationOf(world);
  const lanes = [
    ...destinations.map((destination) => keepRunning(destination.next, destination)),
    keepRunning(() => reconciliation),
  ];

  return {
    ids: [...destinations.map(({ job }) => job), reconciliation].map(idOf),
    results,
    reconciled,
    /** Fails if that job is between two runs. */
    async end(workflowId: string, how: 'cancel' | 'terminate') {
      const state = running.get(workflowId);
      const { status, runId } = await temporal.workflow.getHandle(workflowId).describe();
      if (!state || state !== running.get(workflowId) || status.name !== 'RUNNING')
        throw new Error(`Job ${workflowId} is not running`);
      state.mayEndAs.add(how === 'cancel' ? 'CancelledFailure' : 'TerminatedFailure');
      await temporal.workflow.getHandle(workflowId, runId)[how]();
    },
    setDiskFull(full: boolean) {
      diskIsFull = full;
      for (const state of running.values()) state.diskWasFull ||= full;
    },
    /** Call it once the faults are mended. It waits until the last run of each job has gone well. */
    finish: () => Promise.all(lanes.map((stop) => stop())),
  };
}
