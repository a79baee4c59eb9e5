import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { PermanentError } from '../../../base/errors.js';
import type { Inventory } from '../../../client/inventory.js';
import { reportsFolder } from '../../../inventory/job/summary.js';
import type { JobDetails } from '../../../temporal/job-types.js';
import { startProgress } from '../../common/progress.js';
import { showStatus } from '../../common/progress-line.js';
import { printTotals } from '../../common/reconciled.js';
import { counted, printable, printJson } from '../../common/terminal.js';
import { withInventory } from '../../common/with-inventory.js';
import { addName, type Named, warnOfMissingRoles } from './named.js';

const LOOK_INTERVAL_MS = 1000;

export function define(command: Command): void {
  addName(command)
    .option('--wait', 'wait for the report, and fail if the job does')
    .action((flags: Named & { wait?: boolean }) => withInventory((inventory) => trigger(inventory, flags)));
}

async function trigger(inventory: Inventory, flags: Named & { wait?: boolean }): Promise<void> {
  const { bucket, id, wait, json } = flags;
  const earlier = wait ? (await inventory.configurations.get(bucket, id)).lastRun : undefined;
  const { job, started, missingRoles } = await inventory.configurations.trigger(bucket, id);
  warnOfMissingRoles(missingRoles);
  const notice = printable(started ? `Triggered ${job}.` : `${job} is already running, so no other starts.`);
  if (!wait) return json ? printJson({ job, started }) : console.log(notice);

  console.error(notice);
  const joined = !started && earlier && (await inventory.jobs.show(job)).running;
  const ended = await waitForEnd(inventory, flags, joined ? undefined : earlier?.endedAt);
  if (ended.state !== 'Done') throw new PermanentError(ended.error ?? `The job ended as ${ended.state}.`);
  if (ended.warning) console.error(printable(ended.warning));
  if (ended.hold) {
    const { describeHold } = await import('../../../reports/prune/hold.js');
    console.error(printable(describeHold(ended.hold, reportsFolder(ended))));
  }
  if (json) printJson(ended);
  else if (ended.reconciled) printTotals(ended.reconciled);
  else console.log(`${counted(ended.objects, 'object')}\n${printable(ended.manifest ?? '')}`);
}

/** All runs share the job's id, so the one before is told apart by when it ended. */
async function waitForEnd(
  inventory: Inventory,
  { bucket, id }: Named,
  earlierEnd?: string,
): Promise<JobDetails> {
  const progress = startProgress(`${bucket}: waiting to start`);
  try {
    for (; ; await sleep(LOOK_INTERVAL_MS)) {
      const { job, lastRun } = await inventory.configurations.get(bucket, id);
      if (!lastRun || (earlierEnd && lastRun.endedAt === earlierEnd)) continue;
      const details = await inventory.jobs.show(job);
      if (!details.running) return details;
      showStatus(progress, bucket, details);
    }
  } finally {
    progress.stop();
  }
}
