import { quotedString } from '@duckdb/node-api';
import { columnOrNull } from './conditions.js';
import { requirePositiveIntegers, type WorkspaceOptions } from './options.js';
import { hasColumn, type Report } from './report.js';
import { loadReport } from './view.js';
import { select, type Workspace, withWorkspace } from './workspace.js';

export interface SummaryOptions extends WorkspaceOptions {
  /** Count only keys that begin with this. */
  prefix?: string;
  /** How many folders below `prefix` make a group. */
  depth?: number;
  /** How many prefixes to name. */
  top?: number;
}

export interface Totals {
  objects: number;
  /** Null if the report has no sizes. */
  bytes: number | null;
}

export interface Group extends Totals {
  /** Null for the objects that have no such value. */
  name: string | null;
}

/** Every row counts, old versions and delete markers too. A breakdown is empty if its field is absent. */
export interface Summary extends Totals {
  manifest: string;
  bucket: string;
  time: Date;
  /** The largest prefixes. Objects in no folder are under the empty one. */
  byPrefix: Group[];
  otherPrefixes: Totals;
  byStorageClass: Group[];
  /** Age when the report was taken. */
  byAge: Group[];
  bySize: Group[];
  /** Only for a report of all versions. */
  versions?: { current: Totals; old: Totals; deleteMarkers: Totals; oldByStorageClass: Group[] };
}

/** Each band holds what is below its limit and not in an earlier one. */
type Bands = [limit: number, name: string][];

const DAY_MS = 86_400_000;
const AGES: Bands = [
  [7 * DAY_MS, 'under 7 days'],
  [30 * DAY_MS, '7 to 30 days'],
  [90 * DAY_MS, '30 to 90 days'],
  [365 * DAY_MS, '90 days to 1 year'],
  [3 * 365 * DAY_MS, '1 to 3 years'],
  [Infinity, '3 years or more'],
];
const SIZES: Bands = [
  [1, 'empty'],
  [2 ** 17, 'under 128 KiB'],
  [2 ** 20, '128 KiB to 1 MiB'],
  [2 ** 24, '1 to 16 MiB'],
  [2 ** 27, '16 to 128 MiB'],
  [2 ** 30, '128 MiB to 1 GiB'],
  [Infinity, '1 GiB or more'],
];

export function summarize(report: Report, options: SummaryOptions = {}): Promise<Summary> {
  const { prefix = '', depth = 1, top = 20 } = options;
  requirePositiveIntegers({ depth, top });
  return withWorkspace(options, async (workspace) => {
    await loadReport(workspace, 'inventory', report);
    await countCombinations(workspace, report, prefix, depth);

    const sums = `coalesce(sum(objects), 0) AS objects, ${hasColumn(report, 'size') ? 'coalesce(sum(bytes), 0)' : 'NULL'} AS bytes`;
    const addUp = <Row>(sql: string): Promise<Row[]> => select<Row>(workspace, 'Adding up', sql);
    const totals = async (condition = 'true'): Promise<Totals> =>
      (await addUp<Totals>(`SELECT ${sums} FROM combinations WHERE ${condition}`))[0] as Totals;
    const largest = (column: string, condition = 'true', limit = 1000): Promise<Group[]> =>
      addUp(`SELECT ${column} AS name, ${sums} FROM combinations WHERE ${condition}
             GROUP BY 1 ORDER BY 3 DESC, 2 DESC, 1 LIMIT ${limit}`);
    const banded = async (column: string, bands: Bands): Promise<Group[]> => {
      const names = `[${bands.map(([, name]) => quotedString(name)).join(', ')}]`;
      return addUp(
        `SELECT ${names}[${column}] AS name, ${sums} FROM combinations GROUP BY ${column} ORDER BY ${column}`,
      );
    };

    const hasClasses = hasColumn(report, 'storage_class');
    const byPrefix = await largest('prefix', 'true', top);
    const all = await totals();
    return {
      manifest: report.url,
      bucket: report.manifest.sourceBucket,
      time: report.time,
      ...all,
      byPrefix,
      otherPrefixes: byPrefix.reduce(subtract, all),
      byStorageClass: hasClasses ? await largest('storage_class') : [],
      byAge: hasColumn(report, 'last_modified_date') ? await banded('age_band', AGES) : [],
      bySize: hasColumn(report, 'size') ? await banded('size_band', SIZES) : [],
      versions: hasColumn(report, 'is_latest')
        ? {
            current: await totals('latest AND NOT marker'),
            old: await totals('NOT latest AND NOT marker'),
            deleteMarkers: await totals('marker'),
            oldByStorageClass: hasClasses ? await largest('storage_class', 'NOT latest AND NOT marker') : [],
          }
        : undefined,
    };
  });
}

/** The one pass over the report: a row for each combination, from which every breakdown is added up. */
async function countCombinations(
  workspace: Workspace,
  report: Report,
  prefix: string,
  depth: number,
): Promise<void> {
  const column = (name: string): string => columnOrNull(report, name);
  const takenAgo = (ms: number): string =>
    `'${new Date(report.time.getTime() - ms).toISOString()}'::TIMESTAMPTZ`;
  await select(
    workspace,
    'Reading the report',
    `CREATE TABLE combinations AS
     SELECT ${prefixOfKey(prefix, depth)} AS prefix,
       ${column('storage_class')}::VARCHAR AS storage_class,
       ${bandNumber(column('last_modified_date'), AGES, (limit) => `> ${takenAgo(limit)}`)} AS age_band,
       ${bandNumber(column('size'), SIZES, (limit) => `< ${limit}`)} AS size_band,
       ${column('is_latest')} IS NOT FALSE AS latest,
       ${column('is_delete_marker')} IS TRUE AS marker,
       count(*) AS objects, sum(${column('size')}) AS bytes
     FROM inventory ${prefix && `WHERE starts_with(key, ${quotedString(prefix)})`}
     GROUP BY ALL`,
  );
}

/** The key up to the `depth`th slash after `prefix`, or up to its last if it has fewer. */
function prefixOfKey(prefix: string, depth: number): string {
  if (prefix === '' && depth === 1) return "left(key, instr(key, '/'))";
  // Someone who types acme wants to see inside acme/.
  const slash = prefix === '' || prefix.endsWith('/') ? '' : '/?';
  return `regexp_extract(key, '^' || regexp_escape(${quotedString(prefix)}) || '${slash}(?:[^/]*/){0,${depth}}')`;
}

function bandNumber(value: string, bands: Bands, within: (limit: number) => string): string {
  const cases = bands.map(
    ([limit], index) =>
      `WHEN ${value} ${limit === Infinity ? 'IS NOT NULL' : within(limit)} THEN ${index + 1}`,
  );
  return `CASE ${cases.join(' ')} END::TINYINT`;
}

function subtract(whole: Totals, part: Totals): Totals {
  return { objects: whole.objects - part.objects, bytes: whole.bytes && whole.bytes - (part.bytes ?? 0) };
}
