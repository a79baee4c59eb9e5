// The folder index of a run's finished report. This file loads DuckDB.
import { PermanentError } from '../../base/errors.js';
import { MANIFEST_FILE, reportFolder } from '../../report-format/manifest.js';
import {
  type FileRange,
  hasIndex,
  indexPart,
  keepIndex,
  mergeIndexParts,
} from '../../reports/folder-index/folder-index.js';
import { openReport, type Report } from '../../reports/report.js';
import type { Storage } from '../../storage/storage.js';
import { type Run, reportsLocation } from '../job/run.js';
import { attemptKey } from '../job/staging.js';

/** Counts some of the report's data files, and gives the key of the result in staging. */
export async function indexFiles(
  staging: Storage,
  run: Run,
  files: FileRange,
  signal: AbortSignal,
): Promise<string> {
  const key = attemptKey(run, `index-${files.from}`);
  await indexPart(await reportOf(run, signal), files, { storage: staging, key }, { signal });
  return key;
}

/** Stores the index beside the report. Without `parts`, it reads the whole report itself. */
export async function writeIndex(
  staging: Storage,
  run: Run,
  parts: string[],
  signal: AbortSignal,
): Promise<void> {
  const report = await reportOf(run, signal);
  if (parts.length === 0) await keepIndex(report, { signal });
  else await mergeIndexParts(report, { storage: staging, keys: parts }, { signal });
  // An index that the destination refuses goes to this worker's cache, where it serves nobody else.
  if (!(await hasIndex(report, { signal })))
    throw new PermanentError(
      `${report.storage.locate('')} refused it. Check the quota and the permissions there.`,
    );
}

function reportOf({ job, reportTime }: Run, signal: AbortSignal): Promise<Report> {
  const location = reportsLocation(job);
  return openReport(
    { ...location, url: `${location.url}/${reportFolder(reportTime)}/${MANIFEST_FILE}` },
    signal,
  );
}
