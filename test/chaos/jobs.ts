import { WorkflowExecutionAlreadyStartedError, WorkflowFailedError } from '@temporalio/client';
import { messageOf } from '../../src/base/errors.js';
import { buildJob, jobId } from '../../src/inventory/job/build.js';
import type { Job, JobResult } from '../../src/inventory/job/job.js';
import { buildReconcileJob, reconcileJobId } from '../../src/reconcile/job/job.js';
import type { Reconciled } from '../../src/reconcile/job/run.js';
import {
  type AnyJob,
  INVENTORY_WORKFLOW,
  jobStartOptions,
  RECONCILE_WORKFLOW,
  ROLE_QUEUES,
} from '../../src/workflows/job/protocol.js';
import { APP_BUCKET } from './lists.js';
import type { Random } from './random.js';
import { STORE_OBJECTS } from './sources.js';
import { PATIENCE_MS, persist, repeat } from './waiting.js';
import { REPORTS_BUCKET, SETTINGS, type World } from './world.js';

/** A job's limit makes it last at least this long, so that faults find it at work. */
const JOB_SECONDS = 3;

export type Jobs = ReturnType<typeof keepJobsRunning>;

/** The three configurations of a round. Each is run again as soon as it has ended. */
function configurationsOf({ paths }: World, id: string): Job[] {
  const common = { id, fields: ['Size', 'ETag'], concurrency: 3 } satisfies Partial<Job>;
  const media = {
    ...common,
    source: 'media',
    bucket: 'media',
    rowsPerSecond: STORE_OBJECTS / JOB_SECONDS,
    fileBytes: 32 * 1024,
  };
  return [
    buildJob({ ...media, destination: { url: paths.reports } }),
    buildJob({ ...media, destination: { url: `s3://${REPORTS_BUCKET}` } }),
    buildJob({ ...common, source: 'listed', bucket: 'listed', destination: { url: paths.reports } }),
  ];
}

/** Jobs start as a schedule would start them, but directly, since a schedule cannot ask for such small files. */
export function keepJobsRunning(world: World, id: string, random: Random) {
  const { temporal, findings } = world;
  const configurations = configurationsOf(world, id);
  const results: JobResult[] = [];
  /** The runs in progress by workflow id, each with the ways in which a fault has entitled it to end. */
  const running = new Map<string, { mayEndAs: Set<string>; diskWasFull: boolean }>();
  let diskIsFull = false;

  /** Whether the job gave a result. */
  async function run(job: AnyJob) {
    const [type, workflowId] =
      'with' in job ? [RECONCILE_WORKFLOW, reconcileJobId(job)] : [INVENTORY_WORKFLOW, jobId(job)];
    const state = { mayEndAs: new Set<string>(), diskWasFull: diskIsFull };
    running.set(workflowId, state);
    const options = jobStartOptions({
      job,
      queues: { steps: ROLE_QUEUES.workflow, copy: ROLE_QUEUES.copy, transfer: ROLE_QUEUES.transfer },
      heartbeatSeconds: SETTINGS.heartbeatSeconds,
      waitSeconds: 900,
      recordsUsage: true,
    });
    await persist(() =>
      temporal.workflow.start(type, { ...options, workflowId }).catch((error) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }),
    );
    const outcome = await outcomeOf(workflowId);
    running.delete(workflowId);

    if (!(outcome instanceof WorkflowFailedError)) {
      if ('orphans' in outcome) world.sources.app.results.push(outcome);
      else results.push(outcome);
      findings.count('jobs done');
      return true;
    }
    const { name, message } = outcome.cause as Error;
    if (state.mayEndAs.has(name)) findings.count('jobs cancelled or terminated');
    else if (state.diskWasFull && /ENOSPC|No space left/.test(message))
      findings.count('jobs failed on the full disk');
    else findings.violate('progress', `Job ${workflowId} failed: ${message}`);
    return false;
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

  /** Runs one job after another. The function that this returns ends that, but only with a run that went well. */
  function keepRunning(next: () => AnyJob) {
    let wentWell = false;
    async function runNext() {
      const job = next();
      wentWell = await run(job).catch((error) => {
        findings.violate('progress', `A job of ${job.source} is stuck: ${messageOf(error)}`);
        return false;
      });
    }
    const stop = repeat(500, runNext);
    return async () => {
      await stop();
      // The faults are mended by now, so this run has no excuse: it gives a result or a violation.
      if (!wentWell) await runNext();
    };
  }

  const choices: Partial<Job>[] = [{}, { strategy: 'shard' }, { strategy: 'group' }, { incremental: true }];
  const lanes = configurations.map((job) =>
    keepRunning(() => ({ ...job, ...(job.source === 'media' && random.pick(choices)) })),
  );
  const reconciliation = buildReconcileJob({
    id,
    source: 'app',
    bucket: 'app',
    destination: { url: world.paths.lists },
    with: `s3://${APP_BUCKET}`,
    withOptions: {},
    grace: '0s',
  });
  lanes.push(keepRunning(() => reconciliation));

  return {
    configurations,
    results,
    /** Fails if that job is between two runs. */
    async end(job: Job, how: 'cancel' | 'terminate') {
      const { status, runId } = await temporal.workflow.getHandle(jobId(job)).describe();
      const state = running.get(jobId(job));
      if (!state || status.name !== 'RUNNING') throw new Error(`Job ${jobId(job)} is not running`);
      state.mayEndAs.add(how === 'cancel' ? 'CancelledFailure' : 'TerminatedFailure');
      await temporal.workflow.getHandle(jobId(job), runId)[how]();
    },
    setDiskFull(full: boolean) {
      diskIsFull = full;
      for (const state of running.values()) state.diskWasFull ||= full;
    },
    /** Call it once the faults are mended. It waits until each configuration's last run has given a result. */
    finish: () => Promise.all(lanes.map((stop) => stop())),
  };
}
