// Finding, making and keeping the folder index of one report: all at once, or in parts that are then merged.
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import type { Storage } from '../../storage/storage.js';
import { LOOKUPS_AT_ONCE } from '../catalog.js';
import type { WorkspaceOptions } from '../options.js';
import { type Configuration, hasColumn, type Report } from '../report.js';
import type { Grouping } from '../sql/grouping.js';
import {
  findIndexes,
  type IndexFacts,
  type IndexIdentity,
  indexName,
  placesFor,
  unlessRefused,
} from '../sql/index-store.js';
import {
  fetchTables,
  findTables,
  putTables,
  readTables,
  type TablePaths,
  writeTable,
} from '../sql/stored-tables.js';
import { select, type Workspace, withWorkspace } from '../sql/workspace.js';
import { countObjects } from './counts.js';
import { INDEX_TABLES, writeGroupIndex, writeIndex } from './tables.js';

/** More would not make it much faster. */
const DEFAULT_MEMORY = 600 * 2 ** 20;

/** An index whose tables are in a workspace's directory, and known to be sound. */
export interface Index {
  facts: IndexFacts;
  paths: TablePaths;
  /** Where it was found. */
  storage?: Storage;
}

/** Some of a report's data files: `files.slice(from, to)`. */
export interface FileRange {
  from: number;
  to: number;
}

type PartFacts = FileRange & Pick<Report, 'checksum'>;

export class NotIndexedError extends PermanentError {}

export function withIndexWorkspace<T>(
  options: WorkspaceOptions,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return withWorkspace(options, work, DEFAULT_MEMORY);
}

/** The first sound index with the wanted facts. Only `tables` are fetched and checked. */
export async function fetchIndex(
  workspace: Workspace,
  configuration: Configuration,
  wanted: IndexIdentity,
  tables: readonly string[] = INDEX_TABLES,
): Promise<Index | undefined> {
  for await (const stored of findIndexes(configuration, wanted)) {
    const paths = await fetchTables(stored, tables, workspace.directory).catch(unlessRefused);
    if (paths) return { facts: stored.facts, paths, storage: stored.storage };
  }
  return undefined;
}

/** A report's index, which is made if there is no sound one. */
export async function openIndex(workspace: Workspace, report: Report): Promise<Index> {
  const found = await fetchOwnIndex(workspace, report);
  if (found) return found;
  const made = await makeIndex(workspace, report);
  await saveIndex(workspace, report, made).catch(unlessRefused);
  return made;
}

/** Reads the whole report. With a grouping, the result answers for that alone, however small its folders are. */
export async function makeIndex(workspace: Workspace, report: Report, grouping?: Grouping): Promise<Index> {
  if (workspace.indexOnly) throw new NotIndexedError(`No folder index of ${report.url} has the answer.`);
  // In a database of its own, which gives its memory back.
  return withWorkspace(workspace, async (inner) => {
    await countObjects(inner, report, grouping);
    return indexOfCounts(inner, workspace.directory, report, grouping);
  });
}

/** Stores an index in the first place that takes it, unless it is there already, and returns that place. */
export async function saveIndex({ signal }: Workspace, report: Report, index: Index): Promise<Storage> {
  let refusal: unknown;
  for (const storage of placesFor(report)) {
    if (storage.locate('') === index.storage?.locate('')) return storage;
    try {
      await putTables(storage, indexName(index.facts), index.facts, index.paths, signal);
      return storage;
    } catch (error) {
      unlessRefused(error);
      refusal ??= error;
    }
  }
  throw refusal;
}

/** Whether a sound index of the report is in its destination. */
export function hasIndex(report: Report, options: WorkspaceOptions = {}): Promise<boolean> {
  return withIndexWorkspace(
    options,
    async (workspace) => (await fetchOwnIndex(workspace, report))?.storage === report.storage,
  );
}

/** Sees to it that the report has a sound index, in its destination if that can be written. Returns where it is. */
export function keepIndex(report: Report, options: WorkspaceOptions = {}): Promise<Storage> {
  return withIndexWorkspace(options, async (workspace) => {
    const index = (await fetchOwnIndex(workspace, report)) ?? (await makeIndex(workspace, report));
    return saveIndex(workspace, report, index);
  });
}

/** Counts some of a report's data files, and stores the result in files whose keys begin with `key`. */
export function indexPart(
  report: Report,
  { from, to }: FileRange,
  { storage, key }: { storage: Storage; key: string },
  options: WorkspaceOptions = {},
): Promise<void> {
  return withIndexWorkspace(options, async (workspace) => {
    await countObjects(workspace, { ...report, files: report.files.slice(from, to) });
    const counts = await writeTable(
      workspace,
      workspace.directory,
      'SELECT * REPLACE (bytes::DECIMAL(38) AS bytes) FROM counts',
    );
    const facts: PartFacts = { checksum: report.checksum, from, to: Math.min(to, report.files.length) };
    await putTables(storage, key, facts, { counts }, options.signal);
  });
}

/** Makes and stores a report's index from parts. It is the same however the data files were divided. */
export function mergeIndexParts(
  report: Report,
  { storage, keys }: { storage: Storage; keys: string[] },
  options: WorkspaceOptions = {},
): Promise<void> {
  return withIndexWorkspace(options, async (workspace) => {
    async function fetchPart(key: string): Promise<FileRange & { path: string }> {
      const stored = await findTables<PartFacts>(storage, key);
      const paths = stored && (await fetchTables(stored, ['counts'], workspace.directory));
      if (paths?.counts && stored?.facts.checksum === report.checksum)
        return { ...stored.facts, path: paths.counts };
      throw new PermanentError(
        `The part ${storage.locate(key)} of a folder index is missing, damaged or of another report.`,
      );
    }
    const parts = (await pMap(keys, fetchPart, { concurrency: LOOKUPS_AT_ONCE })).sort(
      (a, b) => a.from - b.from || a.to - b.to,
    );
    if (
      parts.some(({ from }, index) => from !== (parts[index - 1]?.to ?? 0)) ||
      parts.at(-1)?.to !== report.files.length
    ) {
      throw new PermanentError(
        `The parts of a folder index do not cover each data file of ${report.url} once.`,
      );
    }
    await select(
      workspace,
      'Merging the folder index',
      `CREATE VIEW counts AS SELECT * REPLACE (bytes::HUGEINT AS bytes) FROM ${readTables(parts.map(({ path }) => path))}`,
    );
    await saveIndex(workspace, report, await indexOfCounts(workspace, workspace.directory, report));
  });
}

function fetchOwnIndex(workspace: Workspace, report: Report): Promise<Index | undefined> {
  const { folder, checksum, time } = report;
  return fetchIndex(workspace, report, { folder, checksum, time: time.toISOString() });
}

async function indexOfCounts(
  workspace: Workspace,
  directory: string,
  report: Report,
  grouping?: Grouping,
): Promise<Index> {
  const paths = await (grouping
    ? writeGroupIndex(workspace, directory, grouping)
    : writeIndex(workspace, directory));
  const [whole] = await select<Partial<Record<'objects' | 'bytes', number>>>(
    workspace,
    'Adding up',
    'SELECT sum(objects) AS objects, sum(bytes) AS bytes FROM counts',
  );
  const facts: IndexFacts = {
    folder: report.folder,
    checksum: report.checksum,
    bucket: report.manifest.sourceBucket,
    prefix: report.details?.scope.prefix ?? '',
    time: report.time.toISOString(),
    hasSizes: hasColumn(report, 'size'),
    objects: whole?.objects ?? 0,
    bytes: whole?.bytes ?? 0,
    grouping,
  };
  return { facts, paths };
}
