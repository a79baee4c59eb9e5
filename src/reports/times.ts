// When a report was taken. A folder's name and a manifest tell it only roughly: they are cut to the minute, and
// a job whose minute is taken moves to the next free one. So the job's own record counts, where there is one.
import type { ReportDetails } from '../report-format/manifest.js';

/** How far the clock that dated a report may be ahead of ours. */
const CLOCK_TOLERANCE_MS = 10 * 60_000;

export function takenAt(roughly: Date, details: ReportDetails | undefined): Date {
  return details?.readFrom ? new Date(details.readFrom) : roughly;
}

/** Nobody can tell how old such a report is, so it is never trusted to be newer than another. */
export function isDatedAhead({ time }: { time: Date }): boolean {
  return time.getTime() > Date.now() + CLOCK_TOLERANCE_MS;
}

/** Newest first, and those dated in the future last. */
export function newestFirst<T extends { time: Date }>(reports: T[]): T[] {
  return reports.toSorted(
    (a, b) => Number(isDatedAhead(a)) - Number(isDatedAhead(b)) || b.time.getTime() - a.time.getTime(),
  );
}
