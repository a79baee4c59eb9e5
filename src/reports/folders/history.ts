import { type Index, withIndexWorkspace } from '../folder-index/folder-index.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { type Grouping, groupingOf } from '../sql/grouping.js';
import { select, type Workspace } from '../sql/workspace.js';
import { loadGroups, type Totals } from './groups.js';
import { inOrder, openIndexes, scanEntry, type Timeline, type TimelineEntry, tooSmall } from './timeline.js';

export interface HistoryOptions extends WorkspaceOptions, Partial<Grouping> {
  /** Only the reports taken from this time on, and before `until`. */
  since?: Date;
  until?: Date;
  /** How many folders to name. */
  top?: number;
}

export interface Series {
  prefix: string;
  /** Oldest first. */
  points: (Totals & { time: Date })[];
  /** From the first point to the last. */
  change: Totals;
}

/** The series of everything under the prefix, and of the folders in it. */
export interface History extends Series {
  /** Those that grew or shrank most come first. Empty at depth 0. */
  folders: Series[];
  /** How many more there are. */
  otherFolders: number;
  /** The reports that have no point in some series, and why. */
  unknown: { time: Date; reason: string }[];
}

interface Source {
  entry: TimelineEntry;
  index: Index;
}

type Sums = { report: number; objects: number; bytes: number };

const TEXT = 'Adding up';
const SUMS = 'sum(objects) AS objects, sum(bytes) AS bytes';

export function folderHistory(timeline: Timeline, options: HistoryOptions = {}): Promise<History> {
  const { top = 20, since, until } = options;
  const grouping = groupingOf(options, 0);
  requirePositiveIntegers({ top });
  const entries = inOrder(timeline).filter(
    ({ time }) => !(since && time < since) && !(until && time >= until),
  );

  return withIndexWorkspace(options, async (workspace) => {
    const opened = await openIndexes(workspace, timeline, entries);
    const unknown = opened.flatMap(({ entry, problem }) =>
      problem ? [{ time: entry.time, reason: problem }] : [],
    );
    const sources = opened.filter((one) => one.index !== undefined);
    const load = async (some: Source[], question: Grouping): Promise<Map<Source, Sums | undefined>> => {
      const indexes = some.map(({ index }) => index);
      const read = await loadGroups(workspace, indexes, question, (at) =>
        scanEntry(workspace, timeline, (some[at] as Source).entry, question),
      );
      const sums = await select<Sums>(workspace, TEXT, `SELECT report, ${SUMS} FROM groups GROUP BY report`);
      return bySource(some, sums, (at) => read[at] !== undefined);
    };

    const totals = await load(sources, grouping);
    const { folders, otherFolders } = await readFolders(
      workspace,
      sources,
      totals,
      grouping.depth > 0 ? top : 0,
    );
    // An index that lacks a folder's small subfolders may still have the folder.
    const lacking = sources.filter((source) => !totals.has(source));
    for (const [source, sums] of await load(lacking, { ...grouping, depth: 0 })) totals.set(source, sums);
    unknown.push(...lacking.map(({ entry }) => ({ time: entry.time, reason: tooSmall(grouping) })));
    unknown.sort((a, b) => a.time.getTime() - b.time.getTime());
    return { ...seriesOf(grouping.prefix, totals), folders, otherFolders, unknown };
  });
}

async function readFolders(
  workspace: Workspace,
  sources: Source[],
  answered: Map<Source, unknown>,
  top: number,
): Promise<Pick<History, 'folders' | 'otherFolders'>> {
  if (top === 0) return { folders: [], otherFolders: 0 };
  const isAnswered = (at: number): boolean => answered.has(sources[at] as Source);
  const positions = [...sources.keys()].filter(isAnswered);
  const inReport = (column: string, at: number): string =>
    `sum(if(report = ${positions.at(at) ?? -1}, ${column}, 0))`;
  const moved = (column: string): string => `abs(${inReport(column, -1)} - ${inReport(column, 0)}) DESC`;
  const chosen = await select<{ name: string; folders: number }>(
    workspace,
    TEXT,
    `CREATE TABLE chosen AS
       SELECT name, count(*) OVER () AS folders,
         row_number() OVER (ORDER BY ${moved('bytes')}, ${moved('objects')}, max(bytes) DESC, name) AS place
       FROM groups GROUP BY name QUALIFY place <= ${top};
     FROM chosen ORDER BY place`,
  );
  const rows = await select<Sums & { name: string }>(
    workspace,
    TEXT,
    `SELECT name, report, ${SUMS} FROM groups SEMI JOIN chosen USING (name) GROUP BY name, report`,
  );
  const byName = new Map(chosen.map(({ name }): [string, Sums[]] => [name, []]));
  for (const row of rows) byName.get(row.name)?.push(row);
  return {
    folders: [...byName].map(([name, sums]) => seriesOf(name, bySource(sources, sums, isAnswered))),
    otherFolders: (chosen[0]?.folders ?? 0) - chosen.length,
  };
}

/** A report that was read and has no sums has nothing in the folder. */
function bySource(
  sources: Source[],
  sums: Sums[],
  wasRead: (at: number) => boolean,
): Map<Source, Sums | undefined> {
  const byPosition = new Map(sums.map((row) => [row.report, row]));
  return new Map(
    sources.flatMap((source, at) => (wasRead(at) ? [[source, byPosition.get(at)] as const] : [])),
  );
}

function seriesOf(prefix: string, sums: Map<Source, Sums | undefined>): Series {
  const points = [...sums]
    .map(([{ entry, index }, sum]) => ({
      time: entry.time,
      objects: sum?.objects ?? 0,
      bytes: index.facts.hasSizes ? (sum?.bytes ?? 0) : null,
    }))
    .sort((a, b) => a.time.getTime() - b.time.getTime());
  const [first, last] = [points[0], points.at(-1)];
  const bytes =
    first?.bytes === null || last?.bytes === null ? null : (last?.bytes ?? 0) - (first?.bytes ?? 0);
  return { prefix, points, change: { objects: (last?.objects ?? 0) - (first?.objects ?? 0), bytes } };
}
