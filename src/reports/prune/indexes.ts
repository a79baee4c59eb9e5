// A report's folder index outlives it, so pruning makes the index first.
import { QuotaError } from '../../base/errors.js';
import { isFinished } from '../catalog.js';
import { DamagedReportError } from '../damage.js';
import { keepIndex } from '../folder-index/folder-index.js';
import type { WorkspaceOptions } from '../options.js';
import { type Configuration, openReportIn, type Report } from '../report.js';
import { indexName, unlessRefused } from '../sql/index-store.js';

/**
 * Indexes the reports in `folders`, and then calls `remove`. Returns the folders of those that could not be indexed,
 * since they are damaged or there is no room anywhere: that must not stop pruning.
 */
export async function indexAndRemove(
  configuration: Configuration,
  folders: string[],
  options: WorkspaceOptions,
  remove: () => Promise<void>,
): Promise<string[]> {
  const lost: string[] = [];
  const inCache: Report[] = [];
  // The mark keeps a bill from taking the report before for this one's time.
  const markLost = (folder: string): Promise<unknown> =>
    configuration.storage.put(`${indexName({ folder })}.lost`, Buffer.alloc(0)).catch(unlessRefused);

  for (const folder of folders) {
    if (!(await isFinished(configuration.storage, folder))) continue;
    const report = await openReportIn(configuration, folder).catch(unlessRefused);
    const place = report && (await keepIndex(report, options).catch(unlessHopeless));
    if (report && place && place !== report.storage) inCache.push(report);
    if (place) continue;
    lost.push(folder);
    await markLost(folder);
  }
  await remove();
  // A destination that was full may have room now.
  for (const report of inCache) await keepIndex(report, options);
  for (const folder of lost) await markLost(folder);
  return lost;
}

function unlessHopeless(error: unknown): undefined {
  if (error instanceof DamagedReportError || error instanceof QuotaError) return undefined;
  throw error;
}
