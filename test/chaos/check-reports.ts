// Promises 1 and 2. Reports are read as a consumer would read them, with none of the product's code.
import { dirname, relative } from 'node:path';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { messageOf } from '../../src/base/errors.js';
import { filesUnder, readReport } from '../support/read-report.js';
import { type Findings, sample } from './findings.js';
import type { Jobs } from './jobs.js';
import type { Truth } from './sources.js';
import { persist, repeat } from './waiting.js';
import { REPORTS_BUCKET, type World } from './world.js';

const CHECKSUM = /\/manifest\.checksum$/;

/** Undefined, and a violation, unless every file that the checksum leads to is there and intact. */
function readWhole(checksum: string, findings: Findings) {
  return readReport(checksum.replace(CHECKSUM, '/manifest.json')).catch((error) =>
    findings.violate(2, `${checksum} is there, but its report is not whole: ${messageOf(error)}`),
  );
}

/** Reads each report in the directory the moment that its checksum appears. Returns the way to stop. */
export function watchReports({ paths, findings }: World) {
  const seen = new Set<string>();
  return repeat(250, async () => {
    for (const key of await filesUnder(paths.reports)) {
      if (!CHECKSUM.test(key) || seen.has(key)) continue;
      seen.add(key);
      await readWhole(`${paths.reports}/${key}`, findings);
    }
  });
}

/** Call it when a round's jobs have ended and its workers are all awake. */
export async function checkReports(world: World, jobs: Jobs, store: Truth) {
  const { findings, paths, sources } = world;
  // What terminated jobs and late attempts have left is for the workers' sweep.
  await persist(async () => {
    const left = (await filesUnder(paths.staging)).filter((key) => !key.includes('/marks/'));
    if (left.length > 0) throw new Error(`Files stay in staging: ${sample(left)}`);
  }).catch((error) => findings.violate(2, messageOf(error)));

  const promised = new Map(jobs.results.map((result) => [result.manifest, result]));
  for (const { destination, source, bucket, id } of jobs.configurations) {
    const base = `${bucket}/${id}/`;
    const keys = (await filesUnder(destination.url)).filter((key) => key.startsWith(base));
    // The empty file by which a killed attempt held its folder stays until the next whole report.
    const strays = new Set(keys.filter((key) => !key.startsWith(`${base}data/writing_`)));
    for (const key of keys)
      if (key === `${base}.stocktake-hold.json` || key.startsWith(`${base}.folder-index/`))
        strays.delete(key);
    for (const checksum of keys.filter((key) => CHECKSUM.test(key))) {
      const folder = dirname(checksum);
      const place = `${destination.url}/${folder}/manifest.json`;
      const report = await readWhole(`${destination.url}/${checksum}`, findings);
      if (!report) continue;
      checkObjects(place, report.rows, source === 'media' ? store : sources.listed, findings);
      if ((promised.get(place)?.objects ?? report.rows.length) !== report.rows.length)
        findings.violate(1, `${place} has another number of objects than its job said.`);
      promised.delete(place);
      for (const key of [...filesBeside(folder, base), ...report.manifest.files.map(({ key }) => key)])
        strays.delete(key);
    }
    if (!keys.some((key) => CHECKSUM.test(key)))
      findings.violate('progress', `${destination.url}/${base} has no report.`);
    if (strays.size > 0)
      findings.violate(2, `Files in ${destination.url} belong to no report: ${sample([...strays])}`);
  }
  if (promised.size > 0)
    findings.violate(2, `Jobs ended well without a report: ${sample([...promised.keys()])}`);

  const { Uploads = [] } = await world.s3.send(new ListMultipartUploadsCommand({ Bucket: REPORTS_BUCKET }));
  if (Uploads.length > 0) findings.violate(2, `${Uploads.length} multipart uploads are unfinished.`);
}

/** All that a report may have besides its data files. */
function filesBeside(folder: string, base: string) {
  const names = ['manifest.json', 'manifest.checksum', 'stocktake.json', 'stocktake-cells.json'];
  const partition = relative(base, folder).replace('T', '-').replace('Z', '');
  return [...names.map((name) => `${folder}/${name}`), `${base}hive/dt=${partition}/symlink.txt`];
}

function checkObjects(place: string, rows: Record<string, string>[], truth: Truth, findings: Findings) {
  const wrong = { doubled: [], invented: [], altered: [], lost: [] } as Record<string, string[]>;
  const seen = new Set<string>();
  for (const { Key, Size } of rows) {
    if (seen.has(Key)) wrong.doubled.push(Key);
    seen.add(Key);
    if (truth.touched.has(Key)) continue;
    if (!truth.sizes.has(Key)) wrong.invented.push(Key);
    else if (truth.sizes.get(Key) !== Size) wrong.altered.push(Key);
  }
  wrong.lost = [...truth.sizes.keys()].filter((key) => !seen.has(key) && !truth.touched.has(key));
  for (const [kind, keys] of Object.entries(wrong))
    if (keys.length > 0) findings.violate(1, `${place} has ${kind} objects: ${sample(keys)}`);
  findings.count('reports checked');
  findings.count('rows checked', rows.length);
}
