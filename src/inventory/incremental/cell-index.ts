// An incremental run cuts the keys into cells, and writes each shard's part of a cell to files of its own. Its
// report notes a fingerprint of the rows in those files. The next run takes over the files of every part that
// still has that fingerprint. Since only the rows count, no history of the source can mislead it.
import { z } from 'zod';
import { CELLS_FILE, CHECKSUM_FILE } from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import type { Region } from '../job/regions.js';
import { openDestination, type Run } from '../job/run.js';
import type { Source } from '../job/source.js';
import { type DataFile, getJson, getStaged, putJson, runFolder } from '../job/staging.js';

const indexSchema = z.object({
  version: z.literal(1),
  /** What else decides a file's bytes: the format and the columns. */
  shape: z.string(),
  /** The first key of each cell after the first. */
  boundaries: z.array(z.string()),
  files: z.array(
    z.object({
      key: z.string().regex(/^data\/[\w-][\w.-]*$/),
      size: z.number(),
      md5: z.string(),
      rows: z.number(),
      objectBytes: z.number(),
      part: z.object({ cell: z.int(), fingerprint: z.string() }),
    }),
  ),
});

export type CellIndex = z.infer<typeof indexSchema>;

/** How many reports back to look for one that an incremental run made. */
const LOOK_BACK = 10;

/** Chooses a run's cells and stages them with the files on offer. Returns the regions to read. */
export async function planCells(
  staging: Storage,
  source: Required<Pick<Source, 'cutIntoCells'>>,
  run: Run,
  folders: string[],
): Promise<Region[]> {
  const earlier = await findEarlierIndex(run, folders);
  const { boundaries, regions } = await source.cutIntoCells(
    run.job,
    earlier && { ...earlier, rows: largestParts(earlier) },
  );
  const files = earlier?.shape === shapeOf(run) ? earlier.files : [];
  // A timed-out attempt may replace this with its own. Any cells give a right report.
  await putJson(staging, runFolder(run) + CELLS_FILE, { version: 1, shape: shapeOf(run), boundaries, files });
  return regions;
}

export function getPlannedCells(staging: Storage, run: Run): Promise<CellIndex> {
  return getStaged(staging, runFolder(run) + CELLS_FILE);
}

/** What a finished run leaves beside its manifest for the next. */
export async function finishedIndex(staging: Storage, run: Run, files: DataFile[]): Promise<CellIndex> {
  return indexSchema.parse({ ...(await getPlannedCells(staging, run)), files });
}

/** Rows that are taken over are not searched for repeats. So the files of 0.1.0, which never searched, do not fit. */
function shapeOf({ job, fields }: Run): string {
  return `${job.format} ${fields} unique`;
}

function largestParts({ boundaries, files }: CellIndex): number[] {
  const parts = new Map<string, number>();
  const largest = new Array<number>(boundaries.length + 1).fill(0);
  for (const { part, rows } of files) {
    const total = (parts.get(part.fingerprint) ?? 0) + rows;
    parts.set(part.fingerprint, total);
    if (total > (largest[part.cell] ?? Infinity)) largest[part.cell] = total;
  }
  return largest;
}

/** An index that is lost or damaged costs only time. */
async function findEarlierIndex({ job }: Run, folders: string[]): Promise<CellIndex | undefined> {
  const { destination, base } = await openDestination(job);
  for (const folder of folders.slice(-LOOK_BACK).reverse()) {
    if ((await destination.size(`${base}${folder}/${CHECKSUM_FILE}`)) === undefined) continue;
    const { data } = indexSchema.safeParse(await getJson(destination, `${base}${folder}/${CELLS_FILE}`));
    if (data) return data;
  }
  return undefined;
}
