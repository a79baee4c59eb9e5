// A finished report never changes, so what has been read of one is kept.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { describeReport, type ListedReport, listReports } from '../../reports/catalog.js';
import type { Summary } from '../../reports/folders/summary.js';
import { openReport, type Report } from '../../reports/report.js';
import { openStorage } from '../../storage/open.js';
import type { Location } from '../../storage/storage.js';
import { HttpError } from '../http/http-error.js';

export interface ReportCache {
  /** The finished reports in a configuration's folder, newest first, and those dated in the future last. */
  list(folder: Location): Promise<ListedReport[]>;
  /** Of the newest. Undefined if it takes a while: the reading goes on, and a later call finds the result. */
  summarize(folder: Location, prefix: string): Promise<Summary | undefined>;
  close(): void;
}

/** A summary downloads the whole report. This is about 100 million objects. */
const MAX_REPORT_GIB = 4;
const MAX_WAITING = 8;
const PATIENCE_MS = 10_000;
const PREFIXES = 12;

export function createReportCache(): ReportCache {
  const described = new LRUCache<string, ListedReport>({ max: 20_000 });
  const summaries = new LRUCache<string, Promise<Summary>>({ max: 1000 });
  const inTurn = pLimit(1);
  const closing = new AbortController();

  async function list(folder: Location): Promise<ListedReport[]> {
    return listReports(await openStorage(folder), async (storage, dated) => {
      const key = storage.locate(dated.folder);
      const report = described.get(key) ?? (await describeReport(storage, dated));
      if (report) described.set(key, report);
      return report;
    });
  }

  function startSummary(report: Report, prefix: string, key: string): Promise<Summary> {
    if (report.files.reduce((sum, { size }) => sum + size, 0) > MAX_REPORT_GIB * 2 ** 30)
      throw new HttpError(
        422,
        `The server reads reports of up to ${MAX_REPORT_GIB} GiB. Run "stocktake report summary".`,
      );
    if (inTurn.pendingCount >= MAX_WAITING)
      throw new HttpError(429, 'Other reports are being read. Try again.');
    const summary = inTurn(async () => {
      const { summarize } = await import('../../reports/folders/summary.js');
      return summarize(report, { prefix, top: PREFIXES, signal: closing.signal });
    });
    summaries.set(key, summary);
    return summary;
  }

  return {
    list,
    async summarize(folder, prefix) {
      const [newest] = await list(folder);
      if (!newest) throw new HttpError(404, `There is no finished report in ${folder.url}.`);
      const url = `${folder.url}/${newest.folder.slice(0, -1)}`;
      const key = `${url}\0${prefix}`;
      const summary =
        summaries.get(key) ??
        openReport({ ...folder, url }).then(
          (report) => summaries.get(key) ?? startSummary(report, prefix, key),
        );
      return Promise.race([summary, sleep(PATIENCE_MS, undefined, { ref: false })]).catch((error) => {
        // A failure is kept until somebody has heard of it.
        summaries.delete(key);
        throw error;
      });
    },
    close: () => closing.abort(),
  };
}
