import type { Job } from '../inventory/job/job.js';
import type { RunName } from '../inventory/job/run.js';
import type { Source } from '../inventory/job/source.js';
import type { ChosenSource } from '../inventory/sources/choose.js';
import type { ReconcileJob } from '../reconcile/job/job.js';
import type { Reconciled, ReconcileRun } from '../reconcile/job/run.js';
import { openSide, openSides } from '../reconcile/sides/open.js';
import type { AskRequest } from '../reconcile/steps/ask.js';
import { clearAnyRun } from '../reconcile/steps/clear.js';
import type { Joined, JoinRequest } from '../reconcile/steps/join.js';
import { type PlanRequest, planReconcile } from '../reconcile/steps/plan.js';
import type { PublishRequest } from '../reconcile/steps/publish.js';
import type { Location, Storage } from '../storage/storage.js';
import { runActivity } from './activity.js';

export interface ReconcileDependencies {
  staging: Storage;
  /** Where that is. */
  stagingAt: Location;
  /** What a job's `source` stands for. */
  choose(source: string): Promise<ChosenSource>;
}

export interface ReconcileActivities {
  planReconcile(request: PlanRequest): Promise<ReconcileRun>;
  joinSides(request: JoinRequest): Promise<Joined>;
  askAgain(request: AskRequest): Promise<{ receipt: string; keys: number }>;
  writeLists(request: PublishRequest): Promise<Reconciled>;
  writeSummary(run: ReconcileRun, summary: Reconciled): Promise<void>;
  clearReconcile(name: RunName): Promise<void>;
}

// These load DuckDB, which a worker that never reconciles does without.
const join = () => import('../reconcile/steps/join.js');
const ask = () => import('../reconcile/steps/ask.js');
const publish = () => import('../reconcile/steps/publish.js');

export function reconcileActivities({
  staging,
  stagingAt,
  choose,
}: ReconcileDependencies): ReconcileActivities {
  const sidesOf = async (job: ReconcileJob) => openSides(job, await choose(job.source));
  return {
    planReconcile: (request) =>
      runActivity(async () => planReconcile(staging, stagingAt, await sidesOf(request.job), request)),
    joinSides: (request) =>
      runActivity(async ({ signal }) => (await join()).joinSides(staging, request, signal)),
    askAgain: (request) =>
      runActivity(async ({ signal }) =>
        (await ask()).askAgain(staging, await sidesOf(request.run.job), request, signal),
      ),
    writeLists: (request) =>
      runActivity(async ({ signal }) => (await publish()).writeLists(staging, request, signal)),
    writeSummary: (run, summary) => runActivity(async () => (await publish()).writeSummary(run, summary)),
    clearReconcile: (name) => runActivity(() => clearAnyRun(staging, name)),
  };
}

/** The source of an inventory that is part of a reconciliation. */
export async function sourceOfPart(
  { source, bucket, part }: Job,
  choose: ReconcileDependencies['choose'],
): Promise<Source> {
  if (!part) throw new Error('The job is part of no reconciliation.');
  return (await openSide(part.side, { ...part, bucket }, await choose(source))).source;
}
