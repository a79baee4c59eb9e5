import { UsageError } from '../../base/errors.js';
import { isDatedAhead } from '../../report-format/dates.js';
import type { Location } from '../../storage/storage.js';
import { type Damage, DamagedReportError } from '../damage.js';
import type { WorkspaceOptions } from '../options.js';
import { openReport, type Report } from '../report.js';
import { findRepeats } from '../sql/repeats.js';
import { loadReport } from '../sql/view.js';
import { select, type Workspace, withWorkspace } from '../sql/workspace.js';

export interface VerifyOptions extends WorkspaceOptions {
  /** Also fail a report whose job began longer ago than this. */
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
  try {
    return await verifyOpenReport(await openReport(location, options.signal), options);
  } catch (error) {
    return { ok: false, problems: damageIn(error) };
  }
}

export async function verifyOpenReport(report: Report, options: VerifyOptions = {}): Promise<Verdict> {
  const problems = checkAge(report, options.maxAgeMs);
  let objects: number | undefined;
  try {
    await withWorkspace(options, async (workspace) => {
      await loadReport(workspace, 'inventory', report, { thorough: true });
      objects = await countRows(workspace);
      problems.push(
        ...compareWithDetails(report, objects),
        ...(await findRepeats(workspace, 'inventory', report)),
      );
    });
  } catch (error) {
    problems.push(...damageIn(error));
  }
  const { url: manifest, time, files } = report;
  return { ok: problems.length === 0, manifest, time, files: files.length, objects, problems };
}

function damageIn(error: unknown): Damage[] {
  if (error instanceof DamagedReportError) return error.damage;
  throw error;
}

function checkAge(report: Report, maxAgeMs: number | undefined): Damage[] {
  if (maxAgeMs === undefined) return [];
  if (!(maxAgeMs >= 0))
    throw new UsageError(`The option maxAgeMs must be a number of milliseconds, not ${maxAgeMs}.`);
  const { url: file, time } = report;
  if (isDatedAhead(report))
    return [{ file, problem: `of unknown age: it is dated in the future, ${time.toISOString()}` }];
  return Date.now() - time.getTime() > maxAgeMs
    ? [{ file, problem: `stale: it was taken at ${time.toISOString()}` }]
    : [];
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
