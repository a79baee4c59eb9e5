// Reports that are dated in the future, by a wrong clock or by hand.
import { type ReportDetails, reportFolder } from './manifest.js';

/** How far the clock that dated a report may be ahead of ours. */
const CLOCK_TOLERANCE_MS = 10 * 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;

/** Nobody can tell how old such a report is, so it is never trusted to be newer than another. */
export function isDatedAhead({ time }: { time: Date }): boolean {
  return time.getTime() > Date.now() + CLOCK_TOLERANCE_MS;
}

/**
 * The same for a job that chooses its folder among the existing ones. Many runs in quick succession push their folders
 * ahead: up to an hour that is taken on trust, and up to a day if the report records a true time.
 */
export async function isFolderMisdated(
  folder: string,
  readDetails: () => Promise<ReportDetails | undefined>,
): Promise<boolean> {
  if (folder <= reportFolder(Date.now() + HOUR_MS)) return false;
  const readFrom = folder <= reportFolder(Date.now() + DAY_MS) && (await readDetails())?.readFrom;
  return !readFrom || isDatedAhead({ time: new Date(readFrom) });
}

/** A report's time, which must come after that of the report before although another clock may have dated that. */
export function timeAfter(earlierTime: string | undefined, now: number): number {
  const next = Date.parse(earlierTime ?? '') + 1;
  return next > now && next <= now + CLOCK_TOLERANCE_MS ? next : now;
}
