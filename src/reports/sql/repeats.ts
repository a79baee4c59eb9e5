import type { Damage } from '../damage.js';
import type { Report } from '../report.js';
import { columnOrNull } from './conditions.js';
import { select, type Workspace } from './workspace.js';

interface Repeats {
  path: string;
  objects: number;
  example: string;
}

/** The data files of a loaded report that hold an object which is listed more than once. */
export async function findRepeats(workspace: Workspace, view: string, report: Report): Promise<Damage[]> {
  const object = `key, coalesce(${columnOrNull(report, 'version_id')}, '') AS version`;
  const text = 'Looking for objects listed twice';
  // Two passes, so that the first, which sees every object, need not carry the files' names.
  const [created] = await select<{ Count: number }>(
    workspace,
    text,
    `CREATE OR REPLACE TABLE repeats AS SELECT ${object} FROM ${view} GROUP BY ALL HAVING count(*) > 1`,
  );
  if (created?.Count === 0) return [];
  const files = await select<Repeats>(
    workspace,
    text,
    `SELECT data_file AS path, count(*) AS objects, min(key) AS example
     FROM (SELECT ${object}, data_file FROM ${view}_by_file) SEMI JOIN repeats USING (key, version)
     GROUP BY ALL ORDER BY ALL`,
  );
  return files.map(({ path, objects, example }) => ({
    file: workspace.origins.get(path) ?? path,
    problem: `an object is listed twice in the report, such as ${JSON.stringify(example)} (${objects} of this file's rows)`,
  }));
}
