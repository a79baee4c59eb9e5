// When a report was taken. A folder's name and a manifest tell it only roughly: they are cut to the minute, and
// a job whose minute is taken moves to the next free one. So the job's own record counts, where there is one.
import { isDatedAhead } from '../report-format/dates.js';
import type { ReportDetails } from '../report-format/manifest.js';

export function takenAt(roughly: Date, details: ReportDetails | undefined): Date {
  return details?.readFrom ? new Date(details.readFrom) : roughly;
}

/** Newest first, and those dated in the future last. */
export function newestFirst<T extends { time: Date }>(reports: T[]): T[] {
  return reports.toSorted(
    (a, b) => Number(isDatedAhead(a)) - Number(isDatedAhead(b)) || b.time.getTime() - a.time.getTime(),
  );
}
