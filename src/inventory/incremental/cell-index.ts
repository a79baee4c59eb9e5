// An incremental run writes each cell to files of its own, and its report notes a fingerprint of the rows in them.
// The next run reads the same groups, and takes over the files of every cell that still has that fingerprint.
// Since only the rows count, no history of the source can mislead it.
import { z } from 'zod';
import { CELLS_FILE, CHECKSUM_FILE } from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { tilesWholeBucket } from '../job/regions.js';
import { openDestination, type Run } from '../job/run.js';
import { ALL_TIME, type Group, type Source } from '../job/source.js';
import { getJson, getStaged, putJson, type Receipt, runFolder } from '../job/staging.js';
import { rowsOf } from './cells.js';

const time = z.int().min(ALL_TIME.from).max(ALL_TIME.to);

const fileSchema = z.object({
  key: z.string().regex(/^data\/[\w-][\w.-]*$/),
  size: z.number(),
  md5: z.string(),
  crc32: z.number(),
  rows: z.number(),
  objectBytes: z.number(),
  cell: z.object({ from: time, to: time, rows: z.number(), hash: z.string() }),
});

const regionSchema = z.object({
  keys: z.object({ from: z.string().nullable(), to: z.string().nullable() }),
  hashes: z.array(z.tuple([z.int(), z.int()])),
});

const indexSchema = z.object({
  /** Version 1, of 0.1.0, has cells by key. To a run that finds or has staged one, there is no earlier report. */
  version: z.literal(2),
  /** What else decides a file's bytes: the format and the columns. */
  shape: z.string(),
  keyOrder: z.string().optional(),
  objects: z.number(),
  /** How many runs in a row, up to this one, have reused too little to pay. */
  misses: z.int().min(0),
  groups: z.array(z.object({ region: regionSchema, files: z.array(fileSchema) })),
});

export type CellIndex = z.infer<typeof indexSchema>;
export type CellFile = z.infer<typeof fileSchema>;

/** How many reports back to look for one that an incremental run made. */
const LOOK_BACK = 10;
/** A run that reuses a smaller share of the objects is slower than a full one. */
const PAYING_SHARE = 1 / 3;

/** Stages the earlier report's index for the run's readers. Returns groups like that report's, if they still suit. */
export async function planLikeEarlier(
  staging: Storage,
  source: Source,
  run: Run,
  folders: string[],
): Promise<Group[] | undefined> {
  const earlier = await findEarlierIndex(run, folders);
  await putJson(staging, runFolder(run) + CELLS_FILE, earlier ?? null);
  if (!earlier) return undefined;
  const regions = earlier.groups.map(({ region }) => region);
  const isCutByKey = regions.some(({ keys }) => keys.from !== null);
  if (!tilesWholeBucket(regions) || (isCutByKey && earlier.keyOrder !== run.facts.keyOrder)) return undefined;
  return source.planAgain?.(run.job, regions, earlier.objects);
}

export async function getEarlierIndex(staging: Storage, run: Run): Promise<CellIndex | undefined> {
  return indexSchema.safeParse(await getStaged(staging, runFolder(run) + CELLS_FILE)).data;
}

/**
 * After four runs that did not pay, only two in eight cut their groups into cells, and the rest are full runs. It
 * takes two to notice that reuse pays again: one to write cells, and the next to find them unchanged.
 */
export function isWorthTrying(earlier?: CellIndex): boolean {
  const misses = earlier?.misses ?? 0;
  return misses < 4 || misses % 8 < 2;
}

/** What a finished run leaves beside its manifest for the next. */
export async function finishedIndex(staging: Storage, run: Run, receipts: Receipt[]): Promise<CellIndex> {
  const earlier = await getEarlierIndex(staging, run);
  const files = receipts.flatMap(({ files }) => files);
  const reused = files.filter(({ origin }) => origin.place === 'destination');
  return indexSchema.parse({
    version: 2,
    shape: shapeOf(run),
    keyOrder: run.facts.keyOrder,
    objects: rowsOf(files),
    misses: rowsOf(reused) >= PAYING_SHARE * rowsOf(files) ? 0 : (earlier?.misses ?? 0) + 1,
    groups: receipts.flatMap(({ covered, files }) =>
      covered.map((region) => ({ region, files: files.filter(({ cell }) => cell) })),
    ),
  });
}

function shapeOf({ job, fields }: Run): string {
  return `${job.format} ${fields}`;
}

/** An index that is lost or damaged costs only time. */
async function findEarlierIndex(run: Run, folders: string[]): Promise<CellIndex | undefined> {
  const { destination, base } = await openDestination(run.job);
  for (const folder of folders.slice(-LOOK_BACK).reverse()) {
    if ((await destination.size(`${base}${folder}/${CHECKSUM_FILE}`)) === undefined) continue;
    const { data } = indexSchema.safeParse(await getJson(destination, `${base}${folder}/${CELLS_FILE}`));
    if (data?.shape === shapeOf(run)) return data;
  }
  return undefined;
}
