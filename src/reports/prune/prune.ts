import { dirname } from 'node:path';
import pMap from 'p-map';
import { PermanentError, QuotaError } from '../../base/errors.js';
import { isDatedAhead } from '../../report-format/dates.js';
import {
  CHECKSUM_FILE,
  MANIFEST_FILE,
  OWN_FILES,
  reportFolder,
  symlinkKey,
} from '../../report-format/manifest.js';
import type { Location, Storage } from '../../storage/storage.js';
import { type DatedFolder, isFinished, LOOKUPS_AT_ONCE, listDatedFolders, listReports } from '../catalog.js';
import { type Damage, DamagedReportError } from '../damage.js';
import { dataFileName, readManifest, readUnfinishedManifest } from '../manifest.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { findConfiguration, noReportError } from '../report.js';
import { leadsOutside } from '../sql/data-files.js';
import { findHold, type Hold, isHeld } from './hold.js';
import { indexAndRemove } from './indexes.js';

/** Tells a report that is half removed from one that is half written: neither has a checksum. */
const PRUNING_FILE = 'stocktake.pruning';

export interface PruneOptions extends WorkspaceOptions {
  keep: number;
  dryRun?: boolean;
}

export interface Pruned {
  dryRun: boolean;
  /** The reports' folders, newest first. Those dated in the future are kept besides, and come last. */
  kept: string[];
  /** Old reports that stay because they are from before a sudden loss, and that loss. */
  held: string[];
  hold?: Hold;
  removed: string[];
  /** The data files removed, and their size. */
  files: number;
  bytes: number;
  /** Of those, the bytes that a versioned bucket still holds, because it would not remove the files' versions. */
  retainedBytes: number;
  /** Old reports that were left alone, because their manifests cannot be trusted to say what to remove. */
  skipped: Damage[];
  /** Removed reports that left no folder index, because they were damaged or there was no room for one. */
  unindexed: string[];
}

/** An old report, and the data files that go with it. */
interface Removal extends DatedFolder {
  files: FileEntry[];
}

interface FileEntry {
  key: string;
  size: number;
}

/**
 * Removes all but a configuration's newest reports. After a kill, running it again finishes the work. A job names the
 * folder that it has `justMade`, which stays even if a lagging standby or a wrong clock has dated it before the others.
 */
export async function pruneReports(
  location: Location,
  options: PruneOptions,
  justMade?: string,
): Promise<Pruned> {
  const { keep, dryRun = false, signal, onProgress } = options;
  requirePositiveIntegers({ keep });
  const configuration = await findConfiguration(location);
  const { storage } = configuration;
  const locate = ({ folder }: { folder: string }): string => storage.locate(folder.slice(0, -1));

  const { kept, old: unwanted } = await divide(storage, keep, justMade);
  const hold = await findHold(storage);
  const held = unwanted.filter((dated) => isHeld(dated, hold));
  const old = unwanted.filter((dated) => !isHeld(dated, hold));
  await requirePresent(storage, await filesOf(storage, (kept[0] as DatedFolder).folder));
  const { removals, skipped } = await planRemovals(storage, old, await filesInUse(storage, old));
  await refuseLinks(storage, removals);

  signal?.throwIfAborted();
  let retainedBytes = 0;
  async function removeAll(): Promise<void> {
    // Old reports may share files, so all of them stop being whole before any file goes.
    for (const { folder } of removals) await withdraw(storage, folder);
    for (const [index, removal] of removals.entries()) {
      signal?.throwIfAborted();
      onProgress?.(`Removing ${locate(removal)}`, index / removals.length);
      retainedBytes += await remove(storage, removal);
    }
  }
  const folders = removals.map(({ folder }) => folder);
  const unindexed = dryRun ? [] : await indexAndRemove(configuration, folders, options, removeAll);

  const files = removals.flatMap((removal) => removal.files);
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return {
    dryRun,
    kept: kept.map(locate),
    held: held.map(locate),
    hold,
    removed: removals.map(locate),
    files: files.length,
    bytes,
    retainedBytes,
    skipped,
    unindexed: unindexed.map((folder) => locate({ folder })),
  };
}

/** A folder that a job is still writing is neither kept nor old. A report dated in the future takes no other's place. */
async function divide(
  storage: Storage,
  keep: number,
  justMade?: string,
): Promise<Record<'kept' | 'old', DatedFolder[]>> {
  const reports = await listReports(storage);
  if (reports.length === 0) throw noReportError(storage);
  const kept = reports.filter(
    (report, index) => index < keep || isDatedAhead(report) || report.folder === justMade,
  );
  const ifOld = async (dated: DatedFolder): Promise<DatedFolder[]> => {
    const report = reports.find(({ folder }) => folder === dated.folder);
    const old = report
      ? !kept.includes(report)
      : (await storage.size(dated.folder + PRUNING_FILE)) !== undefined;
    return old ? [dated] : [];
  };
  const old = await pMap(await listDatedFolders(storage), ifOld, { concurrency: LOOKUPS_AT_ONCE });
  return { kept, old: old.flat() };
}

/** The files of every manifest that stays: a kept report's, a running job's, or one in a renamed folder. */
async function filesInUse(storage: Storage, old: DatedFolder[]): Promise<Set<string>> {
  const keys = new Set<string>();
  for (const name of await storage.listFolders('')) {
    if (old.some(({ folder }) => folder === `${name}/`)) continue;
    for (const { key } of await filesOf(storage, `${name}/`)) keys.add(key);
  }
  return keys;
}

async function planRemovals(
  storage: Storage,
  old: DatedFolder[],
  inUse: Set<string>,
): Promise<{ removals: Removal[]; skipped: Damage[] }> {
  const removals: Removal[] = [];
  const skipped: Damage[] = [];
  const taken = new Set(inUse);
  for (const dated of old) {
    try {
      const files = (await filesOf(storage, dated.folder)).filter(({ key }) => !taken.has(key));
      for (const { key } of files) taken.add(key);
      removals.push({ ...dated, files });
    } catch (error) {
      if (!(error instanceof DamagedReportError)) throw error;
      skipped.push(...error.damage);
    }
  }
  return { removals, skipped };
}

/** Older reports are worth more than usual when the newest has lost files. */
async function requirePresent(storage: Storage, files: FileEntry[]): Promise<void> {
  const sizes = await pMap(files, ({ key }) => storage.size(key), { concurrency: LOOKUPS_AT_ONCE });
  const damage = files.flatMap(({ key, size }, index) =>
    sizes[index] === size
      ? []
      : [{ file: storage.locate(key), problem: 'missing or of the wrong size; nothing was pruned' }],
  );
  if (damage.length > 0) throw new DamagedReportError(damage);
}

async function filesOf(storage: Storage, folder: string): Promise<FileEntry[]> {
  const read = (await isFinished(storage, folder)) ? readManifest : readUnfinishedManifest;
  const manifest = await read(storage, folder);
  return (manifest?.files ?? []).map(({ key, size }) => ({ key: `data/${dataFileName(key)}`, size }));
}

function hiveKey({ time }: DatedFolder): string {
  return symlinkKey(reportFolder(time.getTime()));
}

async function refuseLinks(storage: Storage, old: DatedFolder[]): Promise<void> {
  for (const key of ['data', ...old.flatMap((dated) => [dated.folder, dirname(hiveKey(dated))])]) {
    if (await leadsOutside(storage, key)) {
      throw new PermanentError(
        `${storage.locate(key)} is a link that leads outside the reports, so nothing was pruned.`,
      );
    }
  }
}

async function withdraw(storage: Storage, folder: string): Promise<void> {
  try {
    await storage.put(folder + PRUNING_FILE, Buffer.alloc(0));
  } catch (error) {
    // A full store is the one that most needs pruning.
    if (!(error instanceof QuotaError)) throw error;
  }
  await storage.remove([folder + CHECKSUM_FILE]);
}

/** In this order, whatever a kill leaves can be found again. Returns the bytes that were not freed. */
async function remove(storage: Storage, removal: Removal): Promise<number> {
  const { folder, files } = removal;
  const { retained } = await storage.remove([...files.map(({ key }) => key), hiveKey(removal)]);
  await storage.remove([...OWN_FILES, MANIFEST_FILE].map((file) => folder + file));
  await storage.remove([folder + PRUNING_FILE]);
  const held = new Set(retained);
  return files.reduce((sum, { key, size }) => sum + (held.has(key) ? size : 0), 0);
}
