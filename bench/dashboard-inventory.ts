// The inventory's pages, with 100 configurations and a bucket of 100 million objects that has a year of reports.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Connection } from '@temporalio/client';
import pMap from 'p-map';
import type { Page } from 'playwright-core';
import { DAY } from '../src/base/zones.js';
import { reportFolder } from '../src/report-format/manifest.js';
import { withIndexWorkspace } from '../src/reports/folder-index/folder-index.js';
import { writeIndex } from '../src/reports/folder-index/tables.js';
import { openReport } from '../src/reports/report.js';
import { indexName } from '../src/reports/sql/index-store.js';
import { putTables } from '../src/reports/sql/stored-tables.js';
import { select } from '../src/reports/sql/workspace.js';
import { putConfiguration, triggerConfiguration } from '../src/temporal/configurations.js';
import { listJobs } from '../src/temporal/jobs.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { median, RUNS, timePages, whenShown, withDashboard } from './dashboard.js';
import { until, withFleet } from './service-fleet.js';
import { type Bench, printResults, type Result } from './support/index.js';

const CONFIGURATIONS = 100;
/** Those of the first page have run. */
const RUN_ONCE = 15;
const OBJECTS = 100_000_000;
const [AREAS, FOLDERS_AN_AREA] = [23, 997];
const STEP_TARGET_MS = 300;
const BUCKET_PAGE = '/inventory?bucket=photos&id=daily-00';

export async function run(bench: Bench): Promise<void> {
  const store = await createStore([(await bench.postgres({ fsync: false })).url], 'pages', 1);
  await addFilledBucket(store, 'photos', 100, 1);

  await withFleet(bench, { STOCKTAKE_SOURCE: store.url }, async ({ client, configuration }) => {
    const all = Array.from({ length: Math.ceil(CONFIGURATIONS * bench.scale) }, (_, index) =>
      configuration(`daily-${`${index}`.padStart(2, '0')}`),
    );
    const runOnce = all.slice(0, RUN_ONCE);
    await pMap(all, (one) => putConfiguration(client, 'photos', one), { concurrency: 4 });
    await pMap(runOnce, ({ Id }) => triggerConfiguration(client, 'photos', Id), { concurrency: 4 });
    await until(async () => (await listJobs(client, { state: 'Done' })).length === runOnce.length, 2000);
    const destination = fileURLToPath(all[0]?.Destination.S3BucketDestination.Bucket as string);
    await generateIndexes(join(destination, 'photos/daily-00'), OBJECTS * bench.scale);

    process.env.TEMPORAL_ADDRESS = (client.connection as Connection).options.address;
    await withDashboard(async (page, url) => {
      const pages = await timePages(page, url, [
        ['Configurations and jobs', '/inventory'],
        ['The bucket', BUCKET_PAGE],
        ['A folder', `${BUCKET_PAGE}&prefix=area-7/`],
      ]);
      printResults([...pages, ...(await timeSteps(page, url))]);
    });
  });
}

/**
 * The objects are simulated. The report is a real one of 100 objects, and its index is replaced by one that the real
 * code makes from generated counts. The 364 days before are pruned reports, with copies of that index's totals.
 */
async function generateIndexes(folder: string, objects: number): Promise<void> {
  const report = await openReport({ url: folder });
  await withIndexWorkspace({}, async (workspace) => {
    // Each folder has objects of every age and size.
    const rows = AREAS * FOLDERS_AN_AREA * 42;
    const [totals] = await select<{ objects: number; bytes: number }>(
      workspace,
      'Generating',
      `CREATE TABLE counts AS
         SELECT 'area-' || n % ${AREAS} || '/' || n % ${FOLDERS_AN_AREA} || '/' AS folder,
           if(hash(n) % 7 = 0, 'GLACIER', 'STANDARD') AS storage_class, (1 + band % 6)::TINYINT AS age,
           (1 + band // 6)::TINYINT AS size_band, 1::TINYINT AS state,
           (1 + hash(n, 1) % ${Math.ceil((2 * objects) / rows)})::BIGINT AS objects,
           (objects * (hash(n, 2) % (1000 << 3 * (band // 6))))::HUGEINT AS bytes
         FROM (SELECT n, n // ${AREAS * FOLDERS_AN_AREA} AS band FROM range(${rows}) t(n));
       SELECT sum(objects) AS objects, sum(bytes) AS bytes FROM counts`,
    );
    const paths = await writeIndex(workspace, workspace.directory);
    for (let age = 0; age < 365; age++) {
      const time = report.time.getTime() - age * DAY;
      const own = {
        folder: age === 0 ? report.folder : `${reportFolder(time)}/`,
        time: new Date(time).toISOString(),
      };
      const facts = {
        ...totals,
        ...own,
        checksum: report.checksum,
        bucket: 'photos',
        prefix: '',
        hasSizes: true,
      };
      await putTables(
        report.storage,
        indexName(facts),
        facts,
        age === 0 ? paths : { totals: paths.totals as string },
      );
    }
  });
}

/** Each step is into a folder that the server has not been asked about. */
async function timeSteps(page: Page, url: string): Promise<Result[]> {
  const [toList, toAll]: [number[], number[]] = [[], []];
  for (let area = 0; area < RUNS; area++) {
    await page.goto(`${url}${BUCKET_PAGE}&sort=name`);
    await whenShown(page);
    const start = await page.evaluate((position) => {
      const time = performance.now();
      document.querySelectorAll<HTMLElement>('.browser a.bar')[position]?.click();
      return time;
    }, area);
    const listed = await page.waitForFunction(
      () => document.querySelector('.browser .bar')?.textContent === '0/' && performance.now(),
    );
    toList.push(Number(await listed.jsonValue()) - start);
    toAll.push((await whenShown(page)) - start);
  }
  return [
    {
      measure: 'A step into a folder: its totals, treemap and list',
      result: `${median(toList).toFixed(0)} ms`,
      target: `${STEP_TARGET_MS} ms`,
      met: median(toList) < STEP_TARGET_MS,
    },
    { measure: "The same, until its year's growth is drawn too", result: `${median(toAll).toFixed(0)} ms` },
  ];
}
