// The folder index: making it, its size, and the questions that it answers, against DuckDB's scan of the same report.
import assert from 'node:assert';
import { linkSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { DETAILS_FILE, INDEX_FOLDER, reportFolder } from '../src/report-format/manifest.js';
import { openIndex, withIndexWorkspace } from '../src/reports/folder-index/folder-index.js';
import { openReport } from '../src/reports/report.js';
import { indexName } from '../src/reports/sql/index-store.js';
import { putTables } from '../src/reports/sql/stored-tables.js';
import { summarySql, TAKEN, writeDay, writeManifest } from './report-data.js';
import { duckdbCommand } from './support/duckdb.js';
import { type Bench, printResults, type Result, STOCKTAKE, timeCommand } from './support/index.js';

const OBJECTS = 10_000_000;
const TENANTS = 100_000;
const FOLDER = 'area-7/';
const DAY_MS = 86_400_000;

type Timed = Awaited<ReturnType<typeof timeCommand>>;

const seconds = (time: number): string => `${time.toFixed(2)} s`;

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(OBJECTS * bench.scale);
  const usual = await writeDay(bench, 'csv', objects, 0);
  const scan = await timeCommand(duckdbCommand(summarySql(usual)));
  const foreign = await report('summary', usual.dir);
  rmSync(join(usual.dir, INDEX_FOLDER), { recursive: true });
  await markAsOurs(usual.dir);
  const making = await report('summary', usual.dir);
  const { objects: counted, bytes } = JSON.parse(making.stdout);
  assert.deepEqual([counted, bytes], JSON.parse(scan.stdout)[0].slice(0, 2).map(Number));
  const summary = await fastest('summary', usual.dir, '--prefix', FOLDER);
  const results: Result[] = [
    {
      measure: 'summary of a large folder, against the scan',
      result: `${(scan.seconds / summary.seconds).toFixed(1)}x (${seconds(summary.seconds)} against ${seconds(scan.seconds)})`,
      target: 'at least 10x',
      met: scan.seconds / summary.seconds >= 10,
    },
    await tenTimesLarger(bench, usual.dir, summary.seconds),
    costOfMaking('making the index, against the scan', making, scan),
    costOfMaking("the same for AWS's report, whose lines are measured", foreign, scan),
    sizeOf('its size', usual.dir),
  ];

  const scattered = await writeDay(
    bench,
    'csv',
    objects,
    0,
    "'area-' || n % 23 || '/' || left(md5('f' || n), 20)",
  );
  await markAsOurs(scattered.dir);
  const { seconds: time, peakBytes } = await report('summary', scattered.dir);
  results.push(
    {
      measure: 'making it, a folder for every object',
      result: `${seconds(time)}; ${prettyBytes(peakBytes)}`,
      target: 'under 1 GB',
      met: peakBytes < 1e9,
    },
    sizeOf('its size, a folder for every object', scattered.dir),
  );

  await addPrunedDays(usual.dir, 364);
  const history = await fastest('history', usual.dir, '--prefix', FOLDER);
  assert.equal(JSON.parse(history.stdout).points.length, 365);
  results.push({
    measure: "a year's history of a folder",
    result: seconds(history.seconds),
    target: 'under 1 s',
    met: history.seconds < 1,
  });

  const tenants = Math.round(TENANTS * bench.scale);
  const shared = await writeDay(bench, 'csv', 20 * tenants, 0, `'tenant-' || n // 20`);
  await addPrunedDays(shared.dir, 59);
  const bill = await fastest('bill', shared.dir, '--month', '2026-01');
  assert.equal(JSON.parse(bill.stdout).length, tenants);
  results.push({
    measure: `a month's bill of ${tenants} tenants`,
    result: seconds(bill.seconds),
    target: 'under 3 s',
    met: bill.seconds < 3,
  });
  printResults(results);
}

function report(...args: string[]): Promise<Timed> {
  return timeCommand([...STOCKTAKE, 'report', ...args, '--json']);
}

async function fastest(...args: string[]): Promise<Timed> {
  const rounds = [await report(...args), await report(...args), await report(...args)];
  return rounds.reduce((best, round) => (round.seconds < best.seconds ? round : best));
}

/** A report that has each data file ten times. */
async function tenTimesLarger(bench: Bench, dir: string, before: number): Promise<Result> {
  const { files, manifest, storage } = await openReport({ url: dir });
  const larger = bench.tempDir();
  mkdirSync(join(larger, 'data'));
  for (let copy = 0; copy < 10; copy++) {
    for (const { key, name } of files) linkSync(storage.locate(key), join(larger, 'data', `${copy}-${name}`));
  }
  writeManifest(larger, manifest.fileFormat, manifest.fileSchema);
  await markAsOurs(larger);
  const making = await report('summary', larger);
  const { seconds: time } = await fastest('summary', larger, '--prefix', FOLDER);
  return {
    measure: 'the same with ten times the objects',
    result: `${seconds(time)} (index made in ${seconds(making.seconds)}; ${prettyBytes(making.peakBytes)})`,
    target: 'level',
    met: time < 1.25 * before,
  };
}

function costOfMaking(measure: string, making: Timed, scan: Timed): Result {
  return {
    measure,
    result: `${(making.seconds / scan.seconds).toFixed(2)}x the time (${seconds(making.seconds)}; ${prettyBytes(making.peakBytes)})`,
    target: 'at most 1.5x, under 1 GB',
    met: making.seconds <= 1.5 * scan.seconds && making.peakBytes < 1e9,
  };
}

/** Our data files have AWS's form, so only this file tells our reports from theirs. The index reads none of its counts. */
async function markAsOurs(dir: string): Promise<void> {
  const { storage, folder } = await openReport({ url: dir });
  const scope = { source: 'bench', bucket: 'photos', prefix: '', versions: 'current' };
  writeFileSync(
    storage.locate(folder + DETAILS_FILE),
    JSON.stringify({ version: 1, scope, objects: 0, rows: [] }),
  );
}

function sizeOf(measure: string, dir: string): Result {
  const bytesIn = (folder: string): number =>
    readdirSync(join(dir, folder)).reduce((sum, name) => sum + statSync(join(dir, folder, name)).size, 0);
  const share = bytesIn(INDEX_FOLDER) / bytesIn('data');
  return {
    measure,
    result: `${(100 * share).toFixed(3)}% (${prettyBytes(bytesIn(INDEX_FOLDER))})`,
    target: 'under 2%',
    met: share < 0.02,
  };
}

/** Stores a copy of the report's index for each of the days before it, as pruning would have left them. */
async function addPrunedDays(dir: string, days: number): Promise<void> {
  const newest = await openReport({ url: dir });
  await withIndexWorkspace({}, async (workspace) => {
    const index = await openIndex(workspace, newest);
    for (let day = 1; day <= days; day++) {
      const time = Date.parse(TAKEN) - day * DAY_MS;
      const facts = { ...index.facts, folder: `${reportFolder(time)}/`, time: new Date(time).toISOString() };
      await putTables(newest.storage, indexName(facts), facts, index.paths);
    }
  });
}
