// The second look. The two inventories were taken at different times, so a file that was written or deleted between
// them looks like a fault. Only what is still at fault when both sides are asked again is listed.
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quotedString } from '@duckdb/node-api';
import { attemptKey, missingFromStaging, putJson } from '../../inventory/job/staging.js';
import { LISTS, type ListName } from '../../inventory/job/summary.js';
import { select, type Workspace } from '../../reports/sql/workspace.js';
import type { Storage } from '../../storage/storage.js';
import { type ReconcileRun, SETTLE_MS, type Sides } from '../job/run.js';
import type { Answer, Side } from '../sides/side.js';
import { batchKey, type Joined } from './join.js';
import { judge, nameOf, ownersOf, type Verdict, withSeparator, withSmallWorkspace } from './judge.js';

export const EXAMPLES = 5;
const MOST_ROWS_A_LINE = 100;

export interface AskRequest {
  run: ReconcileRun;
  joined: Pick<Joined, 'key' | 'separator'>;
  index: number;
}

/** What became of some of a batch's keys. If it is a list, its lines are in staging: see `linesKey`. */
export interface Outcome {
  verdict: Verdict;
  objects: number;
  bytes: number | null;
  examples: string[];
}

export function linesKey(receipt: string, list: ListName): string {
  return `${receipt}.${list}`;
}

/** Asks about one batch of candidates. `receipt` is where its outcomes are staged. */
export function askAgain(
  staging: Storage,
  sides: Sides<Side>,
  request: AskRequest,
  signal: AbortSignal,
): Promise<{ receipt: string; keys: number }> {
  const { run, joined, index } = request;
  return withSmallWorkspace({ signal }, async (workspace) => {
    const named = await loadBatch(workspace, staging, batchKey(joined, index));
    async function askSide(side: keyof typeof sides): Promise<void> {
      const keys = await keysFor(workspace, side, request);
      await loadAnswers(workspace, side, await sides[side].ask(keys, signal, named));
    }
    // The side that lacked the object goes first. If that is because the app is halfway through deleting it, then
    // after the pause the other side lacks it too.
    await askSide(named ? 'objects' : 'rows');
    await sleep(SETTLE_MS, undefined, { signal });
    await askSide(named ? 'rows' : 'objects');

    await judge(workspace, run, joined.separator.most);
    const outcomes = await compareVerdicts(workspace, run);
    const receipt = attemptKey(run, `answers-${index}`);
    for (const list of LISTS.filter((name) => outcomes.some(({ verdict }) => verdict === name))) {
      const path = await writeLines(workspace, run, list);
      await staging.put(linesKey(receipt, list), createReadStream(path), signal);
    }
    await putJson(staging, receipt, outcomes);
    return { receipt, keys: outcomes.reduce((sum, { objects }) => sum + objects, 0) };
  });
}

/** Makes the table `candidates`, and tells whether rows named them. */
async function loadBatch(workspace: Workspace, staging: Storage, key: string): Promise<boolean> {
  const bytes = await staging.get(key);
  if (!bytes) throw missingFromStaging(staging, key);
  const path = join(workspace.directory, 'batch.parquet');
  await writeFile(path, bytes);
  const sql = `CREATE TABLE candidates AS FROM ${quotedString(path)}; SELECT 1 FROM candidates WHERE named LIMIT 1`;
  return (await select(workspace, 'Opening', sql)).length > 0;
}

/** Each candidate in every spelling that the side may have it in, and whatever may own it. */
async function keysFor(
  workspace: Workspace,
  side: keyof Sides<unknown>,
  { run, joined }: AskRequest,
): Promise<string[]> {
  const spellings = joined.separator.some ? `if(stored, [], [name, ${withSeparator('name')}])` : '[]';
  const others = side === 'objects' ? spellings : `list_concat([name], ${ownersOf(run, 'name')})`;
  const rows = await select<{ key: string }>(
    workspace,
    'Opening',
    `SELECT DISTINCT unnest(list_concat([key], ${others})) AS key
     FROM (SELECT *, ${nameOf(run, 'key')} AS name FROM candidates) ORDER BY 1`,
  );
  return rows.map(({ key }) => key);
}

/** Makes the table that `judge` takes. */
async function loadAnswers(
  workspace: Workspace,
  side: keyof Sides<unknown>,
  answers: Answer[],
): Promise<void> {
  const path = join(workspace.directory, `${side}.jsonl`);
  await writeFile(path, answers.map((answer) => JSON.stringify(answer)).join('\n'));
  await select(
    workspace,
    'Opening',
    `CREATE TABLE ${side} AS SELECT *, eTag AS e_tag, TRY_CAST(lastModified AS TIMESTAMPTZ) AS time
     FROM read_ndjson(${quotedString(path)}, columns = {key: 'VARCHAR', size: 'BIGINT', lastModified: 'VARCHAR',
       eTag: 'VARCHAR', id: 'VARCHAR', rowKey: 'VARCHAR', optional: 'BOOLEAN'})`,
  );
}

/** Of a candidate `c`, given its new verdict `v` and its object `o`. One that has changed, or has gone, is too new. */
function secondVerdict(): string {
  return `CASE
    WHEN v.verdict::VARCHAR = c.verdict AND v.stored = c.stored AND v.named = c.named THEN c.verdict
    WHEN v.verdict = 'ignored' THEN 'ignored'
    WHEN v.key IS NULL AND o.key IS NOT NULL THEN 'matched'
    ELSE 'tooNew' END`;
}

/** Makes the table `outcomes`. */
function compareVerdicts(workspace: Workspace, run: ReconcileRun): Promise<Outcome[]> {
  return select<Outcome>(
    workspace,
    'Comparing',
    `CREATE TABLE outcomes AS
       SELECT c.key, c.name, o.size, o.lastModified, o.eTag, o.key IS NOT NULL AS stored, ${secondVerdict()} AS verdict
       FROM (SELECT *, ${nameOf(run, 'key')} AS name FROM candidates) c
       LEFT JOIN verdicts v ON v.key = c.key LEFT JOIN objects o ON o.key = c.key;
     SELECT verdict, count(*) AS objects, sum(coalesce(size, row_size)) AS bytes,
       min(${quotedString(run.folders.objects)} || key, ${EXAMPLES}) AS examples
     FROM outcomes LEFT JOIN (SELECT name, max(size) AS row_size FROM named_rows GROUP BY name) USING (name)
     GROUP BY verdict`,
  );
}

async function writeLines(workspace: Workspace, run: ReconcileRun, list: ListName): Promise<string> {
  const path = join(workspace.directory, `${list}.lines`);
  const rowKey = `coalesce(rowKey, ${quotedString(run.folders.rows)} || key)`;
  await select(
    workspace,
    'Writing',
    `COPY (
       SELECT ${quotedString(run.folders.objects)} || key AS key, rows[1].id AS id,
         if(stored, {size: size, lastModified: lastModified, eTag: eTag}, NULL) AS object, coalesce(rows, []) AS rows
       FROM outcomes LEFT JOIN (
         SELECT name, list({id: id, key: ${rowKey}, size: size, lastModified: lastModified, eTag: eTag}
           ORDER BY time, id)[:${MOST_ROWS_A_LINE}] AS rows
         FROM named_rows WHERE optional IS NOT TRUE GROUP BY name
       ) USING (name) WHERE verdict = '${list}' ORDER BY outcomes.key
     ) TO ${quotedString(path)} (FORMAT json, PRESERVE_ORDER true)`,
  );
  return path;
}
