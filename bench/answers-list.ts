// What bench/answers.ts measures. Each list runs in its order, after two reports have been made.
import {
  diskUsage,
  folderHistory,
  largestFolders,
  listFolders,
  listReconciliations,
  listReports,
  monthlyBill,
  openReport,
  pruneReports,
  reconcile,
  releaseReports,
} from '../src/client/library.js';

export interface Subject {
  /** The configuration's folder, and that of the reconciliation. */
  reports: string;
  lists: string;
  /** An access log, and where a list of keys may go. */
  log: string;
  output: string;
  /** The folder that holds the median key, at most four levels down. */
  folder: string;
}

const MONTH = new Date().toISOString().slice(0, 7);
export const COLD_DAYS = 7;
const LARGEST = 'SELECT key, size FROM inventory ORDER BY size DESC LIMIT 10';

/** What follows a comma in a name is only a remark. */
export function commandLines({ reports, log, output, folder }: Subject): [name: string, ...args: string[]][] {
  const joined = 'SELECT count(*) FROM inventory JOIN other USING (key)';
  return [
    ['du', 's3://bucket'],
    ['du, of a table', 'rows', '--bucket', 'rows'],
    ['report list', reports],
    ['report summary, making the index', reports],
    ['report summary', reports],
    ['report summary, of a folder', reports, '--prefix', folder],
    ['report summary, six deep', reports, '--depth', '6'],
    ['report history, making the other index', reports],
    ['report history', reports],
    ['report history, of a folder', reports, '--prefix', folder],
    ['report bill', reports, '--month', MONTH],
    ['report bill, three deep as CSV', reports, '--month', MONTH, '--depth', '3', '--csv'],
    ['report diff', reports],
    ['report diff, by folder', reports, '--depth', '3'],
    ['report diff, with a list', reports, '--list', 'added', '--output', output, '--skip-unlistable'],
    ['report verify', reports],
    ['report duplicates', reports],
    ['report query', reports, LARGEST],
    ['report query, of two reports', reports, '--with', `other=${reports}`, joined],
    ['report query, all rows as CSV', reports, 'FROM inventory', '--csv'],
    ['report reads', reports, log],
    ['report cold', reports, '--days', `${COLD_DAYS}`],
    ['report release', reports],
    ['report prune, a dry run', reports, '--keep', '1', '--dry-run'],
  ];
}

export function endpoints(
  { folder }: Subject,
  run: string,
): [name: string, query?: Record<string, string>][] {
  return [
    ['/v1/destination'],
    ['/v1/reports'],
    ['/v1/reports/hold'],
    ['/v1/reports/summary'],
    ['/v1/reports/folders'],
    ['/v1/reports/folders, of a folder', { prefix: folder }],
    ['/v1/reports/largest'],
    ['/v1/reports/history', { prefix: folder }],
    ['/v1/reports/cold', { days: `${COLD_DAYS}` }],
    ['/v1/reports/cold, of a folder', { days: `${COLD_DAYS}`, prefix: folder }],
    ['/v1/reports/bill', { month: MONTH }],
    ['/v1/reports/bill.csv', { month: MONTH }],
    ['/v1/reconciliations', { bucket: 'rows' }],
    ['/v1/reconciliations/list', { bucket: 'rows', run, list: 'orphans' }],
  ];
}

export function libraryCalls({
  reports,
  lists,
  log,
  folder,
}: Subject): [name: string, call: () => unknown][] {
  const newest = () => openReport(reports);
  return [
    ['diskUsage()', () => diskUsage('s3://bucket')],
    [
      'reconcile()',
      () => reconcile({ source: 'rows', bucket: 'rows', with: 's3://bucket', to: `${lists}/../..` }),
    ],
    ['listReconciliations()', () => listReconciliations(lists)],
    ['listReports()', () => listReports(reports)],
    ['openReport()', newest],
    ['summarize()', async () => (await newest()).summarize({ prefix: folder })],
    ['diff()', async () => (await (await newest()).previous()).diff(await newest())],
    ['query()', async () => (await newest()).query(LARGEST)],
    ['recordReads()', async () => (await newest()).recordReads([log])],
    ['cold()', async () => (await newest()).cold({ days: COLD_DAYS })],
    ['listFolders()', () => listFolders(reports, { prefix: folder })],
    ['largestFolders()', () => largestFolders(reports)],
    ['folderHistory()', () => folderHistory(reports, { prefix: folder })],
    ['monthlyBill()', () => monthlyBill(reports, { month: MONTH })],
    ['releaseReports()', () => releaseReports(reports)],
    ['pruneReports()', () => pruneReports(reports, { keep: 1 })],
  ];
}
