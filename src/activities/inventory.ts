import type { Job } from '../inventory/job/job.js';
import type { Run, RunName } from '../inventory/job/run.js';
import type { Source } from '../inventory/job/source.js';
import type { JobSummary } from '../inventory/job/summary.js';
import type { JobEvent } from '../inventory/outcomes/webhook.js';
import { clearRun } from '../inventory/steps/clear.js';
import { type CopyRequest, type CopyResult, copyGroup } from '../inventory/steps/copy.js';
import { type WrittenManifest, writeManifest } from '../inventory/steps/manifest.js';
import {
  type JobRequest,
  planJob,
  planRound,
  type Round,
  type RoundOutcome,
} from '../inventory/steps/plan.js';
import { publishReport } from '../inventory/steps/publish.js';
import { type TransferRequest, transferGroups } from '../inventory/steps/transfer.js';
import type { Storage } from '../storage/storage.js';
import { runActivity } from './activity.js';

/** After this long, an activity begins no more of its small groups. */
const SMALL_GROUPS_MS = 15_000;

export interface InventoryDependencies {
  staging: Storage;
  sourceOf(job: Job): Promise<Source>;
}

export interface InventoryActivities {
  planJob(request: JobRequest): Promise<{ run: Run; round: Round }>;
  planRound(outcome: RoundOutcome): Promise<Round>;
  /** Its heartbeats carry the number of rows so far. */
  copyGroup(request: CopyRequest): Promise<CopyResult>;
  /**
   * Reads small groups in turn. So that none holds up the others, it gives null for one that fails, and
   * stops early if they turn out to be slow.
   */
  copyGroups(request: Omit<CopyRequest, 'index'>, indexes: number[]): Promise<(CopyResult | null)[]>;
  transferGroups(request: TransferRequest): Promise<void>;
  writeManifest(outcome: RoundOutcome): Promise<WrittenManifest>;
  /** Returns a warning if the report is whole but lacks Hive's symlink. */
  publishReport(run: Run, md5: string): Promise<string | undefined>;
  clearRun(name: RunName, keepFiles: boolean): Promise<void>;
}

export function inventoryActivities({ staging, sourceOf }: InventoryDependencies): InventoryActivities {
  return {
    planJob: (request) => runActivity(async () => planJob(staging, await sourceOf(request.job), request)),
    planRound: (outcome) =>
      runActivity(async () => planRound(staging, await sourceOf(outcome.run.job), outcome)),
    copyGroup: (request) =>
      runActivity(async ({ signal, report }) =>
        copyGroup(staging, await sourceOf(request.run.job), request, { signal, onRows: report }),
      ),
    copyGroups: (request, indexes) =>
      runActivity(async ({ signal, report }) => {
        const source = await sourceOf(request.run.job);
        const until = performance.now() + SMALL_GROUPS_MS;
        const results: (CopyResult | null)[] = [];
        for (const index of indexes) {
          const before = results.reduce((sum, result) => sum + (result?.objects ?? 0), 0);
          const controls = { signal, onRows: (rows: number) => report(before + rows) };
          results.push(await copyGroup(staging, source, { ...request, index }, controls).catch(() => null));
          signal.throwIfAborted();
          if (performance.now() > until) break;
        }
        return results;
      }),
    transferGroups: (request) => runActivity(({ signal }) => transferGroups(staging, request, signal)),
    writeManifest: (outcome) => runActivity(() => writeManifest(staging, outcome)),
    publishReport: (run, md5) => runActivity(() => publishReport(run, md5)),
    clearRun: (name, keepFiles) => runActivity(() => clearRun(staging, name, keepFiles)),
  };
}

export interface OutcomeDependencies {
  recordUsage(runs: JobSummary[]): Promise<void>;
  callWebhook(summary: JobSummary, event?: JobEvent): Promise<void>;
}

export interface OutcomeActivities {
  recordUsage(summary: JobSummary): Promise<void>;
  callWebhook(summary: JobSummary, event?: JobEvent): Promise<void>;
}

export function outcomeActivities({ recordUsage, callWebhook }: OutcomeDependencies): OutcomeActivities {
  return {
    recordUsage: (summary) => runActivity(() => recordUsage([summary])),
    callWebhook: (summary, event) => runActivity(() => callWebhook(summary, event)),
  };
}
