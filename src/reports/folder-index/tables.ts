// Turns the table `counts` into the two tables of a folder index. docs/folders.md describes their columns.
import { quotedString } from '@duckdb/node-api';
import { depthOf, type Grouping, groupOf } from '../sql/grouping.js';
import { type TablePaths, writeTable } from '../sql/stored-tables.js';
import { select, type Workspace } from '../sql/workspace.js';

/** `totals` is all that a history or a bill reads, so it is kept small. */
export const INDEX_TABLES = ['totals', 'details'] as const;

/** No folder below this depth is kept. */
const MAX_DEPTH = 20;
/** A folder with this share of the report's bytes is large. */
export const LARGE_SHARE = 1 / 1000;
/** So is one with this many objects, or a 100,000th of them all if that is more. */
const LARGE_OBJECTS = 1000;
/** How many folders below the top level are kept besides: one for every 100 objects, within these bounds. */
const ROOM = { least: 10_000, most: 500_000, objectsEach: 100 };
/** Of a folder whose subfolders are not all kept, the largest are: one for every 200 objects, and at most 100. */
const RANKED = { most: 100, objectsEach: 200 };
/** Over a folder's subfolders: whether they look like one for each object. Those get room only if their whole depth fits. */
const FOLDER_PER_OBJECT = 'count(*) > 10 AND sum(objects) < 2 * count(*)';

const TEXT = 'Making the folder index';

/** Writes the index of a whole report to `directory`. */
export async function writeIndex(workspace: Workspace, directory: string): Promise<TablePaths> {
  const deepest = await chooseFolders(workspace);
  const ancestors = Array.from({ length: deepest }, (_, index) => ancestor(deepest - index));
  const nearestKept = ancestors.map((name) => `WHEN ${name} IN (SELECT folder FROM kept) THEN ${name}`);
  await select(
    workspace,
    TEXT,
    `CREATE VIEW placed AS
       SELECT *, true AS own FROM counts SEMI JOIN kept USING (folder)
       UNION ALL
       SELECT * REPLACE (CASE ${nearestKept.join(' ')} WHEN true THEN '' END AS folder), false
       FROM counts ANTI JOIN kept USING (folder);
     CREATE TABLE facets AS ${facetsOf('placed')};
     CREATE TABLE lineage AS
       SELECT folder, above, array_to_string(string_split(folder, '/')[:above], '/') || if(above = 0, '', '/') AS name
       FROM (SELECT folder, unnest(range(depth + 1)) AS above FROM kept)`,
  );
  const own = (column: string): string => `sum(if(own AND folder = name, ${column}, 0)) AS own_${column}`;
  return write(
    workspace,
    directory,
    `SELECT sums.*, ranked
     FROM (SELECT above AS depth, name AS folder, storage_class, sum(objects) AS objects, sum(bytes) AS bytes,
             ${own('objects')}, ${own('bytes')}
           FROM facets JOIN lineage USING (folder) WHERE facet = 'state' GROUP BY above, name, storage_class) sums
     JOIN kept USING (folder)`,
    `SELECT above AS depth, name AS folder, facet, value, storage_class, sum(objects) AS objects, sum(bytes) AS bytes
     FROM facets JOIN lineage USING (folder) GROUP BY above, name, facet, value, storage_class`,
  );
}

/** Writes tables of the same form that answer for one grouping only. `counts` must have been made with it. */
export async function writeGroupIndex(
  workspace: Workspace,
  directory: string,
  { prefix, depth }: Grouping,
): Promise<TablePaths> {
  return write(
    workspace,
    directory,
    `SELECT ${depthOf(prefix) + depth} AS depth, folder, storage_class, sum(objects) AS objects, sum(bytes) AS bytes,
       0 AS own_objects, 0 AS own_bytes, NULL::INTEGER AS ranked
     FROM counts GROUP BY folder, storage_class`,
    `SELECT ${depthOf(prefix)} AS depth, * EXCLUDE (own)
     FROM (${facetsOf(`(SELECT * REPLACE (${quotedString(prefix)} AS folder), true AS own FROM counts)`)})`,
  );
}

/** Sorted, so that a question about one folder or one depth reads little of a file. */
async function write(
  workspace: Workspace,
  directory: string,
  totals: string,
  details: string,
): Promise<TablePaths> {
  const stored = (query: string): string =>
    `SELECT COLUMNS('^(depth|folder|facet|value|storage_class|ranked)$'), COLUMNS('objects')::BIGINT,
       COLUMNS('bytes')::DECIMAL(38)
     FROM (${query}) ORDER BY ALL`;
  return {
    totals: await writeTable(workspace, directory, stored(totals)),
    details: await writeTable(workspace, directory, stored(details)),
  };
}

/** Each folder's objects three times over: by age, by size, and by version state and storage class. */
function facetsOf(counts: string): string {
  return `SELECT folder, CASE WHEN state IS NOT NULL THEN 'state' WHEN grouping(age) = 0 THEN 'age' ELSE 'size' END AS facet,
      coalesce(state, age, size_band) AS value, storage_class, own, sum(objects) AS objects, sum(bytes) AS bytes
    FROM ${counts} GROUP BY GROUPING SETS ((folder, age), (folder, size_band), (folder, state, storage_class, own))`;
}

/**
 * Makes the table `kept`, one depth at a time, and returns the greatest depth. Where some of a folder's subfolders
 * are left out, `ranked` says how many of the largest are sure to be there.
 */
async function chooseFolders(workspace: Workspace): Promise<number> {
  const [whole] = await select<{ objects: number; bytes: number; deepest: number }>(
    workspace,
    TEXT,
    `CREATE TABLE direct AS
       SELECT folder, strlen(folder) - strlen(replace(folder, '/', '')) AS depth, sum(objects)::BIGINT AS objects, sum(bytes) AS bytes
       FROM counts GROUP BY folder;
     CREATE TABLE kept AS SELECT '' AS folder, 0 AS depth, NULL::INTEGER AS ranked;
     SELECT coalesce(sum(objects), 0) AS objects, coalesce(sum(bytes), 0) AS bytes, coalesce(max(depth), 0) AS deepest FROM direct`,
  );
  const { objects = 0, bytes = 0, deepest = 0 } = whole ?? {};
  const isLarge = `objects >= ${Math.max(LARGE_OBJECTS, objects / 100_000)} OR bytes >= ${Math.max(1, bytes * LARGE_SHARE)}`;
  let room = Math.min(ROOM.most, Math.max(ROOM.least, Math.floor(objects / ROOM.objectsEach)));
  await select(
    workspace,
    TEXT,
    `INSERT INTO kept SELECT DISTINCT ${ancestor(1)}, 1, NULL FROM direct WHERE depth > 0`,
  );
  for (let depth = 2; depth <= deepest; depth++) {
    if (depth > MAX_DEPTH) {
      await select(
        workspace,
        TEXT,
        `UPDATE kept SET ranked = 0 WHERE folder IN (SELECT ${ancestor(MAX_DEPTH)} FROM direct WHERE depth > ${MAX_DEPTH})`,
      );
      break;
    }
    room -= await chooseAtDepth(workspace, depth, room, isLarge);
  }
  await select(workspace, TEXT, 'DROP TABLE direct; DROP TABLE IF EXISTS candidates');
  return Math.min(deepest, MAX_DEPTH);
}

/** The folders with the fewest subfolders keep them all, while there is room. Returns how much room that took. */
async function chooseAtDepth(
  workspace: Workspace,
  depth: number,
  room: number,
  isLarge: string,
): Promise<number> {
  const [taken] = await select<{ room: number }>(
    workspace,
    TEXT,
    `CREATE OR REPLACE TABLE candidates AS
       SELECT if(depth = ${depth}, folder, ${ancestor(depth)}) AS folder, ${ancestor(depth - 1)} AS parent,
         sum(objects)::BIGINT AS objects, sum(bytes) AS bytes
       FROM direct WHERE depth >= ${depth} AND parent IN (SELECT folder FROM kept WHERE depth = ${depth - 1}) GROUP BY 1, 2;
     CREATE OR REPLACE TABLE families AS
       SELECT parent, count(*) AS children, ${FOLDER_PER_OBJECT} AS sparse,
         if(if(sparse, sum(count(*)) OVER (), sum(count(*)) OVER (ORDER BY sparse, count(*), parent)) > ${room},
           least(${RANKED.most}, sum(objects) // ${RANKED.objectsEach}), NULL)::INTEGER AS ranked
       FROM candidates GROUP BY parent;
     INSERT INTO kept
       SELECT folder, ${depth}, NULL FROM candidates JOIN families USING (parent) WHERE ranked IS NULL OR ${isLarge}
       UNION
       SELECT unnest(min_by(folder, (-bytes, -objects, folder), ranked)), ${depth}, NULL
       FROM candidates JOIN families USING (parent) WHERE ranked > 0 GROUP BY parent;
     UPDATE kept SET ranked = families.ranked FROM families
       WHERE folder = parent AND families.ranked IS NOT NULL
         AND children > (SELECT count(*) FROM kept child WHERE child.depth = ${depth} AND ${groupOf('child.folder', { prefix: '', depth: depth - 1 })} = parent);
     SELECT coalesce(sum(children), 0) AS room FROM families WHERE ranked IS NULL`,
  );
  return taken?.room ?? 0;
}

function ancestor(depth: number): string {
  return groupOf('folder', { prefix: '', depth });
}
