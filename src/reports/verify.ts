import type { Location } from '../storage/storage.js';
import { type Damage, DamagedReportError } from './manifest.js';
import { findRepeats } from './repeats.js';
import { openReport, type Report } from './report.js';
import { loadReport } from './view.js';
import { select, type Workspace, type WorkspaceOptions, withWorkspace } from './workspace.js';

export interface VerifyOptions extends WorkspaceOptions {
  maxAgeMs?: number;
}

/** What could not be learnt, because of damage, is left out. */
export interface Verdict {
  ok: boolean;
  manifest?: string;
  time?: Date;
  files?: number;
  objects?: number;
  problems: Damage[];
}

export async function verifyReport(location: Location, options: VerifyOptions = {}): Promise<Verdict> {
  const problems: Damage[] = [];
  let report: Report | undefined;
  let objects: number | undefined;
  try {
    const opened = await openReport(location);
    report = opened;
    if (Date.now() - opened.time.getTime() > (options.maxAgeMs ?? Infinity)) {
      problems.push({ file: opened.url, problem: `stale: it was taken at ${opened.time.toISOString()}` });
    }
    await withWorkspace(options, async (workspace) => {
      await loadReport(workspace, 'inventory', opened);
      objects = await countRows(workspace);
      problems.push(
        ...compareWithDetails(opened, objects),
        ...(await findRepeats(workspace, 'inventory', opened)),
      );
    });
  } catch (error) {
    if (!(error instanceof DamagedReportError)) throw error;
    problems.push(...error.damage);
  }
  const ok = problems.length === 0;
  return { ok, manifest: report?.url, time: report?.time, files: report?.files.length, objects, problems };
}

/** Reads every value on the way, so that one which does not parse is found now and not by a later query. */
async function countRows(workspace: Workspace): Promise<number> {
  const sql = 'SELECT count(*) AS "row count", bit_xor(hash(COLUMNS(*))) FROM inventory';
  const [totals] = await select<{ 'row count': number }>(workspace, 'Reading every row', sql);
  return totals?.['row count'] ?? 0;
}

function compareWithDetails({ details, url }: Report, objects: number): Damage[] {
  if (!details || details.objects === objects) return [];
  return [{ file: url, problem: `leads to ${objects} rows, but the job wrote ${details.objects}` }];
}
