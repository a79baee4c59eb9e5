// Turns the table `counts` into the two tables of a folder index. docs/folders.md describes their columns.
import { quotedString } from '@duckdb/node-api';
import { depthOf, type Grouping } from '../sql/grouping.js';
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
  await chooseFolders(workspace);
  // In sorted order, all that is below a/ lies between a/ and a0. So the last such limit at or before a folder tells
  // the nearest kept folder that it is in, however deep it is.
  await select(
    workspace,
    TEXT,
    `CREATE TABLE limits AS
       SELECT folder AS start, folder AS place FROM kept
       UNION ALL SELECT folder[:-2] || '0', parent FROM kept WHERE depth > 0;
     CREATE VIEW placed AS
       SELECT *, true AS own FROM counts SEMI JOIN kept USING (folder)
       UNION ALL
       SELECT others.* REPLACE (place AS folder), false
       FROM (FROM counts ANTI JOIN kept USING (folder)) others ASOF JOIN limits ON folder >= start;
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
 * Makes the table `kept`, one depth at a time. Where some of a folder's subfolders are left out, `ranked` says how
 * many of the largest are sure to be there. The table `below` has the folders that are still to be gone into, each
 * split into a kept `parent` and the `rest` of its name.
 */
async function chooseFolders(workspace: Workspace): Promise<void> {
  const [whole] = await select<{ objects: number; bytes: number }>(
    workspace,
    TEXT,
    `CREATE TABLE kept AS
       SELECT '' AS folder, NULL::VARCHAR AS parent, 0 AS depth, NULL::INTEGER AS ranked
       UNION ALL SELECT DISTINCT ${firstPart('folder')}, '', 1, NULL FROM counts WHERE folder <> '';
     CREATE TABLE below AS
       SELECT ${firstPart('folder')} AS parent, ${laterParts('folder')} AS rest, objects, bytes
       FROM (SELECT folder, sum(objects)::BIGINT AS objects, sum(bytes) AS bytes FROM counts GROUP BY folder)
       WHERE rest <> '';
     SELECT coalesce(sum(objects), 0) AS objects, coalesce(sum(bytes), 0) AS bytes FROM counts`,
  );
  const { objects = 0, bytes = 0 } = whole ?? {};
  const isLarge = `objects >= ${Math.max(LARGE_OBJECTS, objects / 100_000)} OR bytes >= ${Math.max(1, bytes * LARGE_SHARE)}`;
  let room = Math.min(ROOM.most, Math.max(ROOM.least, Math.floor(objects / ROOM.objectsEach)));
  const anyBelow = async (): Promise<boolean> =>
    (await select(workspace, TEXT, 'SELECT 1 FROM below LIMIT 1')).length > 0;
  for (let depth = 2; depth <= MAX_DEPTH && (await anyBelow()); depth++)
    room -= await chooseAtDepth(workspace, depth, room, isLarge);
  await select(
    workspace,
    TEXT,
    'UPDATE kept SET ranked = 0 WHERE folder IN (SELECT parent FROM below); DROP TABLE below; DROP TABLE IF EXISTS candidates',
  );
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
       SELECT parent, ${firstPart('rest')} AS name, sum(objects)::BIGINT AS objects, sum(bytes) AS bytes
       FROM below GROUP BY 1, 2;
     CREATE OR REPLACE TABLE families AS
       SELECT parent, count(*) AS children, ${FOLDER_PER_OBJECT} AS sparse,
         if(if(sparse, sum(count(*)) OVER (), sum(count(*)) OVER (ORDER BY sparse, count(*), parent)) > ${room},
           least(${RANKED.most}, sum(objects) // ${RANKED.objectsEach}), NULL)::INTEGER AS ranked
       FROM candidates GROUP BY parent;
     CREATE OR REPLACE TABLE chosen AS
       SELECT parent, name FROM candidates JOIN families USING (parent) WHERE ranked IS NULL OR ${isLarge}
       UNION
       SELECT parent, unnest(min_by(name, (-bytes, -objects, name), ranked))
       FROM candidates JOIN families USING (parent) WHERE ranked > 0 GROUP BY parent;
     UPDATE kept SET ranked = families.ranked
       FROM families LEFT JOIN (SELECT parent, count(*) AS chosen FROM chosen GROUP BY parent) USING (parent)
       WHERE folder = families.parent AND children > coalesce(chosen, 0);
     INSERT INTO kept SELECT parent || name, parent, ${depth}, NULL FROM chosen;
     CREATE OR REPLACE TABLE below AS
       SELECT below.parent || name AS parent, ${laterParts('rest')} AS rest, objects, bytes
       FROM below JOIN chosen ON below.parent = chosen.parent AND ${firstPart('rest')} = name WHERE below.rest <> name;
     SELECT coalesce(sum(children), 0) AS room FROM families WHERE ranked IS NULL`,
  );
  return taken?.room ?? 0;
}

function firstPart(path: string): string {
  return `left(${path}, instr(${path}, '/'))`;
}

function laterParts(path: string): string {
  return `substr(${path}, instr(${path}, '/') + 1)`;
}
