import { listRuns } from '../../inventory/steps/clear.js';
import { clearAnyRun } from '../../reconcile/steps/clear.js';
import { loadSettings } from '../../settings/settings.js';
import { jobKeyOf } from '../../workflows/job/protocol.js';
import { openStaging } from '../data-directory.js';

/**
 * Removes what a stopped command's job staged and delivered, once the job has been terminated. If its staging is on
 * another machine this finds nothing, and the next run there clears up.
 */
export async function clearStoppedJob(job: string, queue: string): Promise<void> {
  const staging = await openStaging(loadSettings(), queue);
  for (const name of await listRuns(staging, jobKeyOf(job))) await clearAnyRun(staging, name);
}
