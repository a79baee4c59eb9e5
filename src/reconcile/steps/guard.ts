// A wrong folder, database or SELECT makes everything look orphaned, and someone would delete it all.
import { quotedString } from '@duckdb/node-api';
import { PermanentError } from '../../base/errors.js';
import { shellLine } from '../../base/shell.js';
import { VERSION_SEPARATOR } from '../../inventory/sources/postgres/layouts.js';
import { select, type Workspace } from '../../reports/sql/workspace.js';
import { splitS3Url } from '../../storage/location.js';
import type { ReconcileRun } from '../job/run.js';
import { foldersIn, storeSide } from '../sides/store.js';

/** Of each side's keys, the other must have this share. */
const LEAST_SHARE = 0.1;
const SHOWN_KEYS = 3;
const SOUGHT_KEYS = 5;
const COMPARED_KEYS = 200;
/** The search for the right folder goes this far. */
const MOST_FOLDERS = 100;
const MOST_DEPTH = 3;

/** How many keys each side has that are not ignored, and how many both have. */
export interface Overlap {
  objects: number;
  rows: number;
  shared: number;
}

export async function checkOverlap(workspace: Workspace, run: ReconcileRun, overlap: Overlap): Promise<void> {
  const { objects, rows, shared } = overlap;
  if (shared > 0 && shared >= LEAST_SHARE * Math.max(objects, rows)) return;
  const { bucket } = splitS3Url(run.job.with.url);
  const listed = `s3://${bucket}/${run.inventories.objects.prefix}`;
  const count = (keys: number): string => keys.toLocaleString('en-US');
  const problem =
    rows === 0
      ? `The source names no object, and ${listed} has ${count(objects)}`
      : objects === 0
        ? `${listed} has no object, and the source names ${count(rows)}`
        : `The source names ${count(rows)} objects and ${listed} has ${count(objects)}, but they hardly match: ${count(shared)} are in both`;

  const [stored, named] = [await lonelyKeys(workspace, 'named'), await lonelyKeys(workspace, 'stored')];
  const show = (title: string, keys: string[]): string[] =>
    keys.length === 0 ? [] : [title, ...keys.slice(0, SHOWN_KEYS).map((key) => `  ${JSON.stringify(key)}`)];
  const folder = named.length > 0 ? await findLikelyFolder(workspace, run, named) : undefined;
  const advice =
    folder === undefined
      ? 'Check --with and the source.'
      : `It looks as if you meant ${shellLine(['--with', `s3://${bucket}/${folder}`.slice(0, -1)])}`;
  throw new PermanentError(
    [
      `${problem}. So no list was written.`,
      ...show(
        'The bucket has:',
        stored.map((key) => run.folders.objects + key),
      ),
      ...show('The source names:', named),
      advice,
      'If this is as it should be, add --force.',
    ].join('\n'),
  );
}

/**
 * If only some rows spell their keys wrongly, as one branch of a UNION may, the sides still match well. But those
 * rows seem to be missing, and their live files to be orphans.
 */
export async function warnOfLookalikes(
  workspace: Workspace,
  { folders }: ReconcileRun,
): Promise<string | undefined> {
  const [pair] = await select<{ named: string; stored: string }>(
    workspace,
    'Counting',
    `SELECT r.key AS named, o.key AS stored
     FROM (FROM verdicts WHERE NOT stored AND verdict <> 'ignored' ORDER BY hash(key) LIMIT ${COMPARED_KEYS}) r
     JOIN (FROM verdicts WHERE verdict = 'orphans') o ON split_part(o.key, '/', -1) = split_part(r.key, '/', -1)
     WHERE ends_with(o.key, '/' || r.key) OR ends_with(r.key, '/' || o.key) LIMIT 1`,
  );
  if (!pair) return undefined;
  return (
    `The source names ${JSON.stringify(pair.named)}, which the bucket lacks, and no row names ${JSON.stringify(folders.objects + pair.stored)}. ` +
    "If those are one file, the orphans include live files: correct the keys in the source's SELECT, and use none of these lists."
  );
}

/** A few of the keys that are not `named`, or not `stored`. They are scattered, so that one lost folder does not mislead. */
async function lonelyKeys(workspace: Workspace, lacking: 'named' | 'stored'): Promise<string[]> {
  const sql = `SELECT key FROM verdicts WHERE NOT ${lacking} AND verdict <> 'ignored' ORDER BY hash(key) LIMIT ${SOUGHT_KEYS}`;
  return (await select<{ key: string }>(workspace, 'Counting', sql)).map(({ key }) => key).sort();
}

/** Another folder of the bucket that has some of these keys: in what was listed, or else near the bucket's top. */
async function findLikelyFolder(
  workspace: Workspace,
  run: ReconcileRun,
  keys: string[],
): Promise<string | undefined> {
  const [below] = await select<{ folder: string }>(
    workspace,
    'Looking for the folder',
    `SELECT left(o.name, length(o.name) - length(sought)) AS folder
     FROM named_objects o, unnest([${keys.map(quotedString)}]) AS k (sought) WHERE ends_with(o.name, '/' || sought)
     GROUP BY ALL ORDER BY count(*) DESC, folder LIMIT 1`,
  );
  if (below) return run.folders.objects + below.folder;
  const separated =
    run.naming === 'supabase' ? keys.map((key) => key.replace(/\/(?!.*\/)/s, () => VERSION_SEPARATOR)) : [];
  // The credentials may reach only the folder that was given.
  return searchBucket(run, [...keys, ...separated], workspace.signal as AbortSignal).catch(() => undefined);
}

async function searchBucket(
  run: ReconcileRun,
  keys: string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const store = run.job.with;
  const { bucket } = splitS3Url(store.url);
  const parents = [...run.folders.objects.matchAll(/\//g)].map(({ index }) =>
    run.folders.objects.slice(0, index + 1),
  );
  const limited = AbortSignal.any([signal, AbortSignal.timeout(30_000)]);
  const folders = new Set(['', ...parents]);
  for (const folder of folders) {
    if (
      folder !== run.folders.objects &&
      (await storeSide(store, bucket, folder).ask(keys, limited)).length > 0
    )
      return folder;
    if (folder.split('/').length > MOST_DEPTH || folders.size >= MOST_FOLDERS) continue;
    for (const name of await foldersIn(store, bucket, folder, limited))
      if (folders.size < MOST_FOLDERS) folders.add(name);
  }
  return undefined;
}
