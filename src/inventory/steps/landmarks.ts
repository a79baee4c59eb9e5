// What a listing leaves for the next one of its configuration: where the bucket's keys lie. Landmarks only say where to
// probe, so those that are missing, damaged or out of date cost nothing but time.
import { z } from 'zod';
import { LANDMARKS_FILE } from '../../report-format/manifest.js';
import type { Job } from '../job/job.js';
import { keysOf, type Landmark, MOST_LANDMARKS, thinLandmarks } from '../job/landmarks.js';
import { openDestination, reportsLocation } from '../job/run.js';
import { getJson, type Receipt } from '../job/staging.js';
import type { LastReport } from './check.js';

const landmarksSchema = z.array(z.tuple([z.string(), z.number().positive()])).max(2 * MOST_LANDMARKS);

/** A bucket this small is listed too soon for landmarks to pay. */
const FEW_OBJECTS = 8000;
/** Past either limit, reading a report's data would take longer than listing without landmarks loses. */
const MOST_OBJECTS_TO_SAMPLE = 2_500_000;
const SAMPLING_MS = 10_000;
const SAMPLING_MEMORY = 512 * 2 ** 20;

/** Undefined if there are none worth a file. */
export function landmarksToLeave(receipts: Receipt[]): Landmark[] | undefined {
  const landmarks = receipts.flatMap((receipt) => receipt.landmarks ?? []);
  return keysOf(landmarks) > FEW_OBJECTS ? thinLandmarks(landmarks) : undefined;
}

export async function findLandmarks(job: Job, report: LastReport | undefined): Promise<Landmark[]> {
  if (!report || report.objects <= FEW_OBJECTS) return [];
  try {
    const { destination, base } = await openDestination(job);
    const left = await getJson(destination, `${base}${report.folder}/${LANDMARKS_FILE}`);
    return thinLandmarks(landmarksSchema.safeParse(left).data ?? (await sampleReport(job, report)));
  } catch {
    return [];
  }
}

/** For a report that has no landmarks beside it, such as one of 0.1.0. */
async function sampleReport(job: Job, { folder, objects }: LastReport): Promise<Landmark[]> {
  if (objects > MOST_OBJECTS_TO_SAMPLE) return [];
  const [{ openReport }, { loadReport }, { select, withWorkspace }] = await Promise.all([
    import('../../reports/report.js'),
    import('../../reports/sql/view.js'),
    import('../../reports/sql/workspace.js'),
  ]);
  const location = reportsLocation(job);
  const report = await openReport({ ...location, url: `${location.url}/${folder}` });
  const sql = `SELECT key FROM report USING SAMPLE ${8 * MOST_LANDMARKS} ROWS`;
  const rows = await withWorkspace(
    { signal: AbortSignal.timeout(SAMPLING_MS) },
    async (workspace) => {
      await loadReport(workspace, 'report', report);
      return select<{ key: string }>(workspace, 'Sampling the last report', sql);
    },
    SAMPLING_MEMORY,
  );
  return rows.map(({ key }) => [key, objects / rows.length]);
}
