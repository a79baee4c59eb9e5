// What counts as a fault. The same SQL judges the two inventories, and later the answers of the second look.
import { quotedString } from '@duckdb/node-api';
import { LISTS } from '../../inventory/job/summary.js';
import { VERSION_SEPARATOR } from '../../inventory/sources/postgres/layouts.js';
import { DETAILS_FILE } from '../../report-format/manifest.js';
import type { WorkspaceOptions } from '../../reports/options.js';
import { eTagsDiffer } from '../../reports/sql/conditions.js';
import { select, type Workspace, withWorkspace } from '../../reports/sql/workspace.js';
import { escapePattern, globPattern } from '../job/globs.js';
import { LONGEST_WAITED_GRACE_SECONDS, type ReconcileRun } from '../job/run.js';
import { RUN_FILE_PATTERN } from '../job/runs.js';

/** If an object's rows get different verdicts, the first of these counts. */
const VERDICTS = [...LISTS, 'tooNew', 'ignored', 'matched'] as const;

export type Verdict = (typeof VERDICTS)[number];

const MEMORY_BYTES = 600 * 2 ** 20;
const SEPARATOR = quotedString(VERSION_SEPARATOR);
const STAGING_PATTERN = '(^|/)stocktake-(run-[\\da-f]{12}-[\\da-f]{12}|workers-[\\da-f-]{36})/';
/** Its first group is a configuration's folder, all of which is ours. */
const REPORT_PATTERN = `^(.+/[^/]+/)\\d{4}-\\d\\d-\\d\\dT\\d\\d-\\d\\dZ/${escapePattern(DETAILS_FILE)}$`;

/** A worker has other work beside this, so DuckDB gets a fixed amount of memory, and spills the rest to TMPDIR. */
export function withSmallWorkspace<T>(
  { signal }: WorkspaceOptions,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return withWorkspace({ signal, memory: MEMORY_BYTES }, work);
}

/** What an object and its rows have in common. Supabase puts a slash or its separator before a version, as it is set. */
export function nameOf({ naming }: ReconcileRun, key: string): string {
  if (naming !== 'supabase') return key;
  // Only the last separator counts, since a file's own name may have one.
  const version = quotedString(`(?s)^(.*)${escapePattern(VERSION_SEPARATOR)}([^/]*)$`);
  return `CASE WHEN contains(${key}, ${SEPARATOR}) THEN regexp_replace(${key}, ${version}, '\\1/\\2') ELSE ${key} END`;
}

/** The key of a Supabase object of that name, if it is spelled with the separator. */
export function withSeparator(name: string): string {
  return `regexp_replace(${name}, '/([^/]*)$', ${SEPARATOR} || '\\1')`;
}

/** A list of the names whose rows own this object too: a resumable upload's `.info`, or Active Storage's variants. */
export function ownersOf({ naming }: ReconcileRun, name: string): string {
  if (naming === 'supabase') return `CASE WHEN ends_with(${name}, '.info') THEN [${name}[:-6]] END`;
  if (naming === 'bucket') return 'NULL::VARCHAR[]';
  const parts = `string_split(${name}, '/')`;
  return `CASE WHEN starts_with(${name}, 'variants/') THEN
    list_transform(range(2, len(${parts})), lambda last: array_to_string(${parts}[2:last], '/')) END`;
}

/**
 * From the views `objects` and `rows`, each of (key, size, time, e_tag) and `rows` with `optional` too, makes the view
 * `verdicts` (key, stored, named, verdict). It has each key once, and leaves out those that match.
 *
 * `separated` says how a Supabase object that is missing would be spelled.
 */
export async function judge(workspace: Workspace, run: ReconcileRun, separated: boolean): Promise<void> {
  const folder = quotedString(run.folders.objects);
  const [found] = await select<{ folders: string[] | null }>(
    workspace,
    'Comparing',
    `CREATE TYPE verdict AS ENUM (${VERDICTS.map(quotedString)});
     CREATE VIEW named_objects AS SELECT *, ${nameOf(run, 'key')} AS name FROM objects;
     CREATE VIEW named_rows AS SELECT *, ${nameOf(run, 'key')} AS name FROM rows;
     CREATE TABLE unmatched AS
       SELECT key, stored, named, min(verdict) AS verdict FROM (${selectPairs(run, separated)})
       WHERE verdict <> 'matched' GROUP BY ALL;
     SELECT list(DISTINCT regexp_extract(${folder} || key, '${REPORT_PATTERN}', 1)) AS folders
     FROM unmatched WHERE NOT named AND ends_with(key, '/${DETAILS_FILE}')`,
  );
  const reports = (found?.folders ?? []).filter(Boolean).map((each) => `^${escapePattern(each)}`);
  const ours = quotedString([STAGING_PATTERN, RUN_FILE_PATTERN, ...reports].join('|'));
  await select(
    workspace,
    'Comparing',
    `CREATE TABLE excused AS
       SELECT key FROM unmatched WHERE NOT named AND regexp_matches(${folder} || key, ${ours})
       UNION
       SELECT key FROM (
         SELECT key, unnest(${ownersOf(run, `(${nameOf(run, 'key')})`)}) AS name FROM unmatched WHERE NOT named
       ) SEMI JOIN named_rows USING (name);
     CREATE VIEW verdicts AS
       SELECT u.* REPLACE (if(e.key IS NULL, verdict, 'ignored'::verdict) AS verdict)
       FROM unmatched u LEFT JOIN excused e ON u.key = e.key`,
  );
}

/** A verdict on each object with each of its rows. */
function selectPairs(run: ReconcileRun, separated: boolean): string {
  const { job, naming, cutoffs, folders, inventories } = run;
  const key = `coalesce(o.key, r.${separated ? 'key' : 'name'})`;
  const starts = [folders.objects, '', inventories.objects.prefix];
  const globs = `(?s)${job.ignore.map((glob) => globPattern(glob, starts)).join('|')}`;
  const isCovered = (spelling: string): string =>
    `regexp_matches(${quotedString(folders.objects)} || ${spelling}, ${quotedString(globs)})`;
  // `*.log` must cover a Supabase file however its version is joined on.
  const spellings = naming === 'supabase' ? [key, 'coalesce(o.name, r.name)'] : [key];
  const isIgnored = job.ignore.length > 0 && spellings.map(isCovered).join(' OR ');
  const isMarker = (side: string): string =>
    `${side}.size = 0 AND (${side}.key = '' OR ends_with(${side}.key, '/'))`;
  const isUndated = '(o.key IS NOT NULL AND o.time IS NULL OR r.key IS NOT NULL AND r.time IS NULL)';
  return `
    SELECT ${key} AS key, o.key IS NOT NULL AS stored, r.key IS NOT NULL AS named, CASE
      WHEN ${isIgnored} THEN 'ignored'::verdict
      WHEN r.optional THEN 'matched'::verdict
      WHEN o.key IS NOT NULL AND r.key IS NOT NULL AND (o.size <> r.size) IS NOT TRUE
        AND (${eTagsDiffer('o.e_tag', 'r.e_tag')}) IS NOT TRUE THEN 'matched'::verdict
      WHEN r.key IS NULL AND ${isMarker('o')} THEN 'ignored'::verdict
      WHEN o.key IS NULL AND ${naming === 'bucket' && isMarker('r')} THEN 'ignored'::verdict
      WHEN o.time > make_timestamptz(${Math.floor(cutoffs.objects)} * 1000)
        OR r.time > make_timestamptz(${Math.floor(cutoffs.rows)} * 1000) THEN 'tooNew'::verdict
      WHEN ${job.graceSeconds > LONGEST_WAITED_GRACE_SECONDS && isUndated} THEN 'undated'::verdict
      WHEN r.key IS NULL THEN 'orphans'::verdict
      WHEN o.key IS NULL THEN 'missing'::verdict
      ELSE 'mismatched'::verdict END AS verdict
    FROM named_objects o FULL JOIN named_rows r ON o.name = r.name`;
}
