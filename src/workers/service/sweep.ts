// A terminated job runs none of its own code again, so the workers tidy up after it.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { RunName } from '../../inventory/job/run.js';
import { listRuns } from '../../inventory/steps/clear.js';
import { clearAnyRun, workflowOfRun } from '../../reconcile/steps/clear.js';
import type { Storage } from '../../storage/storage.js';
import { listJobs } from '../../temporal/jobs.js';
import type { Outcomes } from '../outcomes.js';
import { MARKS_FOLDER } from './shared-staging.js';

/** How far Temporal's lists may lag behind its workflows. */
const LISTING_LAG_MS = 300_000;

export interface Sweep {
  client: Client;
  staging: Storage;
  outcomes: Outcomes;
  log: Logger;
}

/** Until `signal` aborts. Any number of workers may sweep at once. */
export async function keepSweeping(sweep: Sweep, seconds: number, signal: AbortSignal): Promise<void> {
  const chores = [stagingSweeper(sweep), usageSweeper(sweep)];
  while (!signal.aborted) {
    for (const chore of chores) {
      await chore().catch((error) => sweep.log.warn({ error: messageOf(error) }, 'The sweep failed.'));
    }
    await sleep(seconds * 1000, undefined, { signal, ref: false }).catch(() => {});
  }
}

/** Clears a run that two sweeps in a row find abandoned. By then its last activities have stopped. */
function stagingSweeper({ client, staging, log }: Sweep): () => Promise<void> {
  let suspects = new Set<string>();

  async function isAbandoned(name: RunName): Promise<boolean> {
    const workflowId = await workflowOfRun(staging, name);
    if (!workflowId) return true;
    try {
      const { status } = await client.workflow.getHandle(workflowId).describe();
      return status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW';
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return true;
      throw error;
    }
  }

  return async () => {
    const earlier = suspects;
    suspects = new Set();
    const jobKeys = (await staging.listFolders('')).filter((folder) => folder !== MARKS_FOLDER);
    for (const jobKey of jobKeys) {
      for (const name of await listRuns(staging, jobKey)) {
        if (!(await isAbandoned(name))) continue;
        suspects.add(name.runId);
        if (!earlier.has(name.runId)) continue;
        await clearAnyRun(staging, name).then(
          () => log.info(name, 'Cleared up after a job that could not do so itself.'),
          (error) => log.warn({ ...name, error: messageOf(error) }, 'Cannot clear up after a job yet.'),
        );
      }
    }
  };
}

/** Records the jobs that were terminated, or that ended while the reporting database was down. */
function usageSweeper({ client, outcomes }: Sweep): () => Promise<void> {
  let endedSince = new Date(0);
  return async () => {
    if (!(await outcomes.database())) return;
    const began = Date.now();
    await outcomes.recordUsage(await listJobs(client, { endedSince, limit: Infinity }));
    endedSince = new Date(began - LISTING_LAG_MS);
  };
}
