import type { Job } from '../../job.js';

/** What one reader is assumed to manage on a busy server with a cold cache. */
const CAUTIOUS_ROWS_PER_SECOND = 50_000;

/** Into how many groups one is cut after it overran its transaction. */
export const OVERRUN_PIECES = 4;

/** The estimated rows that one transaction should hold. A throttled one is planned to take half its time. */
export function rowsPerGroup(job: Job, transactionSeconds: number): number {
  const throttled = (job.rowsPerSecond ?? Infinity) / job.concurrency / 2;
  return Math.max(1, Math.min(CAUTIOUS_ROWS_PER_SECOND, throttled) * transactionSeconds);
}
