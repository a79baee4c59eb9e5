// When a bucket has suddenly lost much of what it had, the earlier reports are the record of what is gone. A hold keeps
// them from being pruned until someone releases it. It is stored beside the reports, so that every prune sees it.
import pMap from 'p-map';
import prettyBytes from 'pretty-bytes';
import { z } from 'zod';
import { PermanentError } from '../../base/errors.js';
import { shellLine } from '../../base/shell.js';
import { isDatedAhead } from '../../report-format/dates.js';
import type { Location, Storage } from '../../storage/storage.js';
import { type DatedFolder, describeReport, LOOKUPS_AT_ONCE, listDatedFolders } from '../catalog.js';
import { findConfiguration, noReportError } from '../report.js';

export const HOLD_FILE = '.stocktake-hold.json';
/** How many reports a configuration's first check compares. A loss from long ago is no news. */
const FIRST_CHECK_REPORTS = 7;

export interface ReportTotals {
  /** The name of the report's folder. */
  report: string;
  objects: number;
  /** Absent if the source has no sizes. */
  bytes?: number;
}

/** The last report before the loss, and the first after it. Every report older than `after` is held. */
export interface Hold {
  before: ReportTotals;
  after: ReportTotals;
}

export interface LossCheck {
  hold?: Hold;
  /** Whether this check placed it. */
  isNew: boolean;
}

const totalsSchema = z.object({ report: z.string(), objects: z.number(), bytes: z.number().optional() });
const stateSchema = z.object({
  maxLossPercent: z.number(),
  /** The newest report that has been compared with the one before it. */
  checked: totalsSchema.optional(),
  hold: z.object({ before: totalsSchema, after: totalsSchema }).optional(),
  /** What `checked` was when the hold was placed. */
  placedAt: z.string().optional(),
});

type State = z.output<typeof stateSchema>;

/**
 * Compares each report that is new since the last check with the one before it, and places a hold if more than
 * `maxLossPercent` of the objects or bytes are gone. Until there is a newer report, a repeat gives the same answer.
 */
export async function checkForLoss(configuration: Storage, maxLossPercent: number): Promise<LossCheck> {
  const earlier = await readState(configuration);
  const state = await withNewReports(configuration, { ...earlier, maxLossPercent });
  await writeState(configuration, state);
  return { hold: state.hold, isNew: state.hold !== undefined && state.placedAt === state.checked?.report };
}

/**
 * The hold in force. Only a configuration that a schedule has checked can have one. A loss that the next check will
 * find counts already, so that no prune gets in first.
 */
export async function findHold(configuration: Storage): Promise<Hold | undefined> {
  const state = await readState(configuration);
  return state && (await withNewReports(configuration, state)).hold;
}

export function isHeld({ folder }: Pick<DatedFolder, 'folder'>, hold: Hold | undefined): boolean {
  return hold !== undefined && folder < hold.after.report;
}

/** Accepts every loss up to the newest report. Gives the hold that it lifted, if there was one. */
export async function releaseHold(location: Location): Promise<Hold | undefined> {
  const { storage: configuration } = await findConfiguration(location);
  const earlier = await readState(configuration);
  // A mistyped folder must not pass for one that has no hold.
  if (!earlier && (await listDatedFolders(configuration)).length === 0) throw noReportError(configuration);
  if (!earlier) return undefined;
  const { hold, maxLossPercent, checked } = await withNewReports(configuration, earlier);
  if (hold) await writeState(configuration, { maxLossPercent, checked });
  return hold;
}

export function describeAmount({ objects, bytes }: Omit<ReportTotals, 'report'>): string {
  const size = bytes === undefined ? '' : ` (${prettyBytes(bytes, { binary: true })})`;
  return `${objects.toLocaleString('en-US')} object${objects === 1 ? '' : 's'}${size}`;
}

export function describeLoss({ before, after }: Hold): string {
  return `The bucket went from ${describeAmount(before)} at ${before.report} to ${describeAmount(after)} at ${after.report}.`;
}

/** `folder` is the configuration's, as a user would type it. */
export function describeHold(hold: Hold, folder: string): string {
  return `${describeLoss(hold)} The reports from before are not pruned until you run: ${shellLine(['stocktake', 'report', 'release', folder])}`;
}

async function withNewReports(configuration: Storage, state: State): Promise<State> {
  let { checked, hold, placedAt } = state;
  const reports = await totalsAfter(configuration, checked);
  for (const after of reports) {
    if (checked && losesMore({ before: checked, after }, state.maxLossPercent)) {
      hold = { before: checked, after };
      placedAt = reports.at(-1)?.report;
    }
    checked = after;
  }
  return { ...state, checked, hold, placedAt };
}

function losesMore({ before, after }: Hold, percent: number): boolean {
  const falls = (from = 0, to = from): boolean => (from - to) * 100 > from * percent;
  return falls(before.objects, after.objects) || falls(before.bytes, after.bytes);
}

/** Oldest first. Reports that record no totals, or are dated in the future, are left out. */
async function totalsAfter(configuration: Storage, last: ReportTotals | undefined): Promise<ReportTotals[]> {
  const folders = await listDatedFolders(configuration);
  const unchecked = last
    ? folders.filter(({ folder }) => folder > `${last.report}/`)
    : folders.slice(0, FIRST_CHECK_REPORTS);
  const reports = await pMap(unchecked.reverse(), (dated) => describeReport(configuration, dated), {
    concurrency: LOOKUPS_AT_ONCE,
  });
  return reports.flatMap((report) => {
    if (!report?.details || isDatedAhead(report)) return [];
    const { objects, objectBytes } = report.details;
    return { report: report.folder.slice(0, -1), objects, bytes: objectBytes };
  });
}

async function readState(configuration: Storage): Promise<State | undefined> {
  const bytes = await configuration.get(HOLD_FILE);
  try {
    return bytes && stateSchema.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new PermanentError(
      `${configuration.locate(HOLD_FILE)} is damaged, so nobody can tell which reports must not be pruned. ` +
        'Remove it if the bucket has lost nothing that you need the old reports for.',
    );
  }
}

async function writeState(configuration: Storage, state: State): Promise<void> {
  await configuration.put(HOLD_FILE, Buffer.from(JSON.stringify(state, null, 2)));
}
