import { quotedString } from '@duckdb/node-api';
import { AGES, type Bands, SIZES, VERSION_STATES } from '../folder-index/counts.js';
import { type Index, makeIndex, openIndex, withIndexWorkspace } from '../folder-index/folder-index.js';
import { requirePositiveIntegers, type WorkspaceOptions } from '../options.js';
import { hasColumn, type Report } from '../report.js';
import { depthOf, type Grouping, groupingOf } from '../sql/grouping.js';
import { readTables } from '../sql/stored-tables.js';
import { select, type Workspace } from '../sql/workspace.js';
import { loadGroups, type PricedTotals, type Totals } from './groups.js';
import { checkPrices, type Prices, pricedSums } from './prices.js';

export interface SummaryOptions extends WorkspaceOptions, Partial<Grouping>, Prices {
  /** How many prefixes to name. */
  top?: number;
}

export interface NamedTotals extends Totals {
  /** Null for the objects that have no such value. */
  name: string | null;
}

export type PricedNamedTotals = NamedTotals & PricedTotals;

/** Every row counts, old versions and delete markers too. A breakdown is empty if its field is absent. */
export interface Summary extends PricedTotals {
  manifest: string;
  bucket: string;
  time: Date;
  /** The largest prefixes. Objects in no folder are under the empty one. */
  byPrefix: PricedNamedTotals[];
  otherPrefixes: PricedTotals;
  byStorageClass: PricedNamedTotals[];
  /** Age when the report was taken. */
  byAge: NamedTotals[];
  bySize: NamedTotals[];
  /** Only for a report of all versions. */
  versions?: Record<'current' | 'old' | 'deleteMarkers', PricedTotals> & {
    oldByStorageClass: PricedNamedTotals[];
  };
}

/** A row of the index's `details`, added up over the folders that were asked about. */
interface Facet extends PricedTotals {
  facet: 'age' | 'size' | 'state';
  value: number | null;
  name: string | null;
}

const MAX_CLASSES = 1000;

export function checkSummaryOptions(options: SummaryOptions): { top: number; grouping: Grouping } {
  const { top = 20 } = options;
  requirePositiveIntegers({ top });
  checkPrices(options);
  return { top, grouping: groupingOf(options) };
}

export function summarize(report: Report, options: SummaryOptions = {}): Promise<Summary> {
  const { top, grouping } = checkSummaryOptions(options);
  return withIndexWorkspace(options, async (workspace) => {
    const [index] = await loadGroups(
      workspace,
      [await openIndex(workspace, report)],
      { ...grouping, top },
      () => makeIndex(workspace, report, grouping),
    );
    const sums = pricedSums(hasColumn(report, 'size'), options);
    const byPrefix = await select<PricedNamedTotals>(
      workspace,
      'Adding up',
      `SELECT name, ${sums} FROM groups GROUP BY name ORDER BY 3 DESC, 2 DESC, 1 LIMIT ${top}`,
    );
    const facets = await readFacets(workspace, index as Index, grouping.prefix, sums);

    const total = (rows: PricedTotals[]): PricedTotals => addUp(rows, hasColumn(report, 'size'));
    const inState = (...states: number[]): Facet[] =>
      facets.filter(({ facet, value }) => facet === 'state' && states.includes(value ?? 0));
    const byClass = (rows: Facet[]): PricedNamedTotals[] =>
      [...new Set(hasColumn(report, 'storage_class') ? rows.map(({ name }) => name) : [])]
        .slice(0, MAX_CLASSES)
        .map((name) => ({ name, ...total(rows.filter((row) => row.name === name)) }))
        .sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0) || b.objects - a.objects);
    const banded = (kind: Facet['facet'], bands: Bands): NamedTotals[] =>
      facets
        .filter(({ facet }) => facet === kind)
        .map(({ value, objects, bytes }) => ({ name: bands[(value ?? 0) - 1]?.[1] ?? null, objects, bytes }));

    const { current, old, deleteMarker } = VERSION_STATES;
    const all = total(inState(current, old, deleteMarker));
    return {
      manifest: report.url,
      bucket: report.manifest.sourceBucket,
      time: report.time,
      ...all,
      byPrefix,
      otherPrefixes: subtract(all, total(byPrefix)),
      byStorageClass: byClass(inState(current, old, deleteMarker)),
      byAge: hasColumn(report, 'last_modified_date') ? banded('age', AGES) : [],
      bySize: hasColumn(report, 'size') ? banded('size', SIZES) : [],
      versions: hasColumn(report, 'is_latest')
        ? {
            current: total(inState(current)),
            old: total(inState(old)),
            deleteMarkers: total(inState(deleteMarker)),
            oldByStorageClass: byClass(inState(old)),
          }
        : undefined,
    };
  });
}

function readFacets(workspace: Workspace, { paths }: Index, prefix: string, sums: string): Promise<Facet[]> {
  return select<Facet>(
    workspace,
    'Adding up',
    `SELECT facet, value, storage_class AS name, ${sums} FROM ${readTables([paths.details as string])}
     WHERE depth = ${depthOf(prefix)} AND starts_with(folder, ${quotedString(prefix)})
     GROUP BY facet, value, storage_class ORDER BY storage_class, value`,
  );
}

function addUp(rows: PricedTotals[], hasSizes: boolean): PricedTotals {
  const sum = (member: keyof PricedTotals): number =>
    rows.reduce((total, row) => total + (row[member] ?? 0), 0);
  return {
    objects: sum('objects'),
    bytes: hasSizes ? sum('bytes') : null,
    monthlyCost: hasSizes ? sum('monthlyCost') : null,
  };
}

function subtract(whole: PricedTotals, part: PricedTotals): PricedTotals {
  const bytes = whole.bytes && whole.bytes - (part.bytes ?? 0);
  return {
    objects: whole.objects - part.objects,
    bytes,
    monthlyCost: bytes && Math.max(0, (whole.monthlyCost ?? 0) - (part.monthlyCost ?? 0)),
  };
}
