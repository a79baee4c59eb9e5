import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { quotedString } from '@duckdb/node-api';
import { PermanentError } from '../../base/errors.js';
import type { JobResult } from '../../inventory/job/job.js';
import { attemptKey } from '../../inventory/job/staging.js';
import { LISTS } from '../../inventory/job/summary.js';
import { VERSION_SEPARATOR } from '../../inventory/sources/postgres/layouts.js';
import { openReport } from '../../reports/report.js';
import { columnOrNull } from '../../reports/sql/conditions.js';
import { loadReport } from '../../reports/sql/view.js';
import { select, type Workspace } from '../../reports/sql/workspace.js';
import type { Storage } from '../../storage/storage.js';
import { LONGEST_WAITED_GRACE_SECONDS, type ReconcileRun, SETTLE_MS, type Sides } from '../job/run.js';
import { checkOverlap, warnOfLookalikes } from './guard.js';
import { judge, type Verdict, withSmallWorkspace } from './judge.js';

/** The candidates that one activity asks about. */
const BATCH_KEYS = 100_000;
/** More would not fit the workflow's history. */
const MOST_BATCHES = 3000;

export interface JoinRequest {
  run: ReconcileRun;
  reports: Sides<Pick<JobResult, 'manifest' | 'objects'>>;
}

/** The counts are of the keys that need no second look. */
export interface Joined extends Record<'matched' | 'tooNew' | 'ignored', number> {
  /** The batches are in staging under this name and their numbers. */
  key: string;
  batches: number;
  candidates: number;
  /** Whether the bucket spells Supabase's versions with the separator: some of them, and most. */
  separator: { some: boolean; most: boolean };
  /** How long after the rows were read the second look may begin. */
  waitMs: number;
  warning?: string;
}

interface Tally {
  verdict: Verdict;
  stored: boolean;
  named: boolean;
  keys: number;
}

export function batchKey({ key }: Pick<Joined, 'key'>, index: number): string {
  return `${key}.${index}.parquet`;
}

/** Compares the two inventories, and stages what seems to be at fault in batches, to be asked about again. */
export function joinSides(
  staging: Storage,
  { run, reports }: JoinRequest,
  signal: AbortSignal,
): Promise<Joined> {
  return withSmallWorkspace({ signal }, async (workspace) => {
    await loadSide(workspace, run, 'objects', reports.objects.manifest);
    await loadSide(workspace, run, 'rows', reports.rows.manifest);
    const separator = await findSeparator(workspace, run);
    await judge(workspace, run, separator.most);
    const tallies = await select<Tally>(
      workspace,
      'Counting',
      'SELECT verdict, stored, named, count(*) AS keys FROM verdicts GROUP BY ALL',
    );
    const count = (counts: (tally: Tally) => boolean): number =>
      tallies.filter(counts).reduce((sum, { keys }) => sum + keys, 0);
    const matched = reports.objects.objects - count(({ stored }) => stored);
    const judged = (counts: (tally: Tally) => boolean): number =>
      matched + count((tally) => tally.verdict !== 'ignored' && counts(tally));
    const overlap = {
      objects: judged(({ stored }) => stored),
      rows: judged(({ named }) => named),
      shared: judged(({ stored, named }) => stored && named),
    };
    if (!run.job.force) await checkOverlap(workspace, run, overlap);

    const candidates = count(({ verdict }) => LISTS.some((list) => list === verdict));
    if (candidates > BATCH_KEYS * MOST_BATCHES)
      throw new PermanentError(
        `${candidates} keys seem to be at fault, and one job can ask about ${BATCH_KEYS * MOST_BATCHES}. Reconcile one folder at a time.`,
      );
    const key = attemptKey(run, 'candidates');
    return {
      key,
      batches: await stageBatches(workspace, staging, key),
      candidates,
      matched,
      tooNew: count(({ verdict }) => verdict === 'tooNew'),
      ignored: count(({ verdict }) => verdict === 'ignored'),
      separator,
      waitMs: Math.max(SETTLE_MS, (await waitsOutGrace(workspace, run)) ? run.job.graceSeconds * 1000 : 0),
      warning: await warnOfLookalikes(workspace, run),
    };
  });
}

/** Makes the view that `judge` takes. */
async function loadSide(
  workspace: Workspace,
  { inventories, folders }: ReconcileRun,
  side: keyof Sides<unknown>,
  manifest: string,
): Promise<void> {
  const report = await openReport({ ...inventories[side].destination, url: manifest }, workspace.signal);
  await loadReport(workspace, `${side}_report`, report);
  const key = folders[side] ? `substr(key, length(${quotedString(folders[side])}) + 1)` : 'key';
  const column = (name: string): string => columnOrNull(report, name);
  await select(
    workspace,
    'Opening',
    `CREATE VIEW ${side} AS SELECT ${key} AS key, ${column('size')}::BIGINT AS size, ${column('e_tag')}::VARCHAR AS e_tag,
       ${column('last_modified_date')}::TIMESTAMPTZ AS time, false AS optional FROM ${side}_report`,
  );
}

async function findSeparator(workspace: Workspace, { naming }: ReconcileRun): Promise<Joined['separator']> {
  if (naming !== 'supabase') return { some: false, most: false };
  const [{ share = 0 } = {}] = await select<{ share: number }>(
    workspace,
    'Opening',
    `SELECT avg(contains(key, ${quotedString(VERSION_SEPARATOR)})::INTEGER) AS share FROM objects`,
  );
  return { some: share > 0, most: share > 0.5 };
}

/** A row without a time is proven old enough by still being there after the grace period. */
async function waitsOutGrace(workspace: Workspace, { job }: ReconcileRun): Promise<boolean> {
  if (job.graceSeconds > LONGEST_WAITED_GRACE_SECONDS) return false;
  const sql =
    'SELECT 1 FROM (SELECT time FROM objects UNION ALL SELECT time FROM rows) WHERE time IS NULL LIMIT 1';
  return (await select(workspace, 'Counting', sql)).length > 0;
}

/** A batch has only keys that no row names, or only the others, and the batches of each kind are in order. */
async function stageBatches(workspace: Workspace, staging: Storage, key: string): Promise<number> {
  const path = join(workspace.directory, 'batch.parquet');
  let batches = 0;
  for (const named of [true, false]) {
    const [{ Count: keys = 0 } = {}] = await select<{ Count: number }>(
      workspace,
      'Sorting',
      `SET preserve_insertion_order = true;
       CREATE OR REPLACE TABLE candidates AS
         FROM verdicts WHERE named = ${named} AND verdict IN (${LISTS.map(quotedString)}) ORDER BY key`,
    );
    for (let first = 0; first < keys; first += BATCH_KEYS) {
      const batch = `FROM candidates WHERE rowid >= ${first} AND rowid < ${first + BATCH_KEYS}`;
      await select(workspace, 'Sorting', `COPY (${batch}) TO ${quotedString(path)}`);
      await staging.put(batchKey({ key }, batches++), createReadStream(path), workspace.signal);
      await rm(path);
    }
  }
  return batches;
}
