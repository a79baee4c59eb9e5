// Matches the reads that are kept to a report's objects.
import { quotedString } from '@duckdb/node-api';
import type { Report } from '../report.js';
import { select, type Workspace } from '../sql/workspace.js';
import { describeNoReads, type KeptReadsOptions } from './files.js';
import { loadKeptReads } from './kept-reads.js';

const TEXT = 'Matching the reads';
const HAS_PLUS_OR_SPACE = "(contains(key, '+') OR contains(key, ' '))";

/**
 * Makes the view `matched_reads`: `kept_reads`, and further rows for keys in the table `objects`. Some servers take a +
 * in a URL for a space, so a read that names no object counts for those whose keys differ from it only in that.
 */
export async function matchReads(workspace: Workspace, objects: string): Promise<void> {
  const some = await select(workspace, TEXT, `SELECT 1 FROM kept_reads WHERE ${HAS_PLUS_OR_SPACE} LIMIT 1`);
  await select(
    workspace,
    TEXT,
    `CREATE TABLE respelled_reads AS
       WITH unclear AS MATERIALIZED (SELECT key FROM ${objects} WHERE ${some.length > 0} AND ${HAS_PLUS_OR_SPACE})
       SELECT r.* REPLACE (u.key AS key)
       FROM (FROM kept_reads ANTI JOIN unclear USING (key) WHERE ${HAS_PLUS_OR_SPACE}) r
         JOIN unclear u ON replace(u.key, '+', ' ') = replace(r.key, '+', ' ');
     CREATE VIEW matched_reads AS FROM kept_reads UNION ALL FROM respelled_reads`,
  );
}

/** Adds the column `last_read` to a report that `loadReport` has loaded as `view`. */
export async function addLastRead(
  workspace: Workspace,
  view: string,
  report: Report,
  options: KeptReadsOptions,
): Promise<void> {
  const kept = await loadKeptReads(workspace, report, options);
  await matchReads(workspace, `${view}_by_file`);
  // With no reads at all, a null would say of every object that it was never read.
  const lastRead = kept.files.length > 0 ? 'last_read' : `error(${quotedString(describeNoReads(kept))})`;
  await select(
    workspace,
    TEXT,
    `CREATE OR REPLACE VIEW ${view} AS
       SELECT o.* EXCLUDE (data_file), ${lastRead}::TIMESTAMPTZ AS last_read FROM ${view}_by_file o
       LEFT JOIN (SELECT key, max(last_read) AS last_read FROM matched_reads GROUP BY key) USING (key)`,
  );
}
