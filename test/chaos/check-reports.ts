// Promises 1 and 2, as far as they can be judged only at rest: when a round's jobs have ended and its faults are mended.
import { readdir } from 'node:fs/promises';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { messageOf } from '../../src/base/errors.js';
import type { JobResult } from '../../src/inventory/job/job.js';
import { filesUnder } from '../support/read-report.js';
import type { Destination } from './destination.js';
import { type Findings, sample } from './findings.js';
import type { Truth } from './sources.js';
import { persist } from './waiting.js';
import type { World } from './world.js';

/** Compares the reports that are new in this round with their source's truth, and with what their jobs said. */
export function checkReports(
  { findings }: World,
  destinations: Destination[],
  truths: Record<string, Truth>,
  results: JobResult[],
) {
  const promised = new Map(results.map((result) => [result.manifest, result]));
  for (const { job, root, seen } of destinations) {
    const fresh = [...seen.values()].filter(({ objects }) => objects);
    if (fresh.length === 0) findings.violate('progress', `${root} has no report from this round.`);
    for (const report of fresh) {
      const { place, objects = [] } = report;
      checkObjects(place, objects, truths[job.source], findings);
      if ((promised.get(place)?.objects ?? objects.length) !== objects.length)
        findings.violate(1, `${place} has another number of objects than its job said.`);
      findings.count('rows checked that an incremental run reused', promised.get(place)?.reusedObjects ?? 0);
      promised.delete(place);
      report.objects = undefined;
    }
  }
  if (promised.size > 0)
    findings.violate(2, `Jobs ended well without a report: ${sample([...promised.keys()])}`);
}

/** What terminated jobs and late attempts have left is for the workers to clear, so this waits for that. */
export async function checkLeftovers({ findings, paths, s3 }: World, destinations: Destination[]) {
  const checks = [
    async () => {
      const left = (await filesUnder(paths.staging)).filter((key) => !key.includes('/marks/'));
      if (left.length > 0) throw new Error(`Files stay in staging: ${sample(left)}`);
      // A run's empty folder would be swept again and again.
      const folders = paths.staging.startsWith('s3:')
        ? []
        : await readdir(paths.staging, { recursive: true });
      const runs = folders.filter((path) => path.split('/').length === 3 && !path.includes('/marks/'));
      if (runs.length > 0) throw new Error(`Folders stay in staging: ${sample(runs)}`);
    },
    ...destinations.map((destination) => async () => {
      const { root, keep, seen } = destination;
      const { keys, whole } = await destination.look();
      if (whole.length > keep) findings.violate('Keep', `${root} keeps ${sample(whole)}, not ${keep}.`);
      for (const [folder, { isPruned }] of seen) {
        const isOwed = isPruned || folder === whole.at(-1);
        const files = [...keys].filter((key) => key.includes(`/.folder-index/${folder}.`));
        if (isOwed && files.length < 3) findings.violate('indexes', `${root} has no index of ${folder}.`);
      }
      const strays = straysOf(destination, keys, whole);
      if (strays.length > 0) throw new Error(`Files in ${root} belong to no report: ${sample(strays)}`);
      if (!root.startsWith('s3://')) return;
      const { Uploads = [] } = await s3.send(new ListMultipartUploadsCommand({ Bucket: root.slice(5) }));
      if (Uploads.length > 0) throw new Error(`${Uploads.length} multipart uploads are unfinished`);
    }),
  ];
  await Promise.all(
    checks.map((check) => persist(check).catch((error) => findings.violate(2, messageOf(error)))),
  );
}

function straysOf({ base, seen }: Destination, keys: Set<string>, whole: string[]) {
  const owned = whole.flatMap((folder) => [
    ...(seen.get(folder)?.keys ?? []),
    ...['manifest.checksum', 'stocktake.json', 'stocktake-cells.json', 'stocktake-landmarks.json'].map(
      (name) => `${base}${folder}/${name}`,
    ),
    `${base}hive/dt=${folder.replace('T', '-').replace('Z', '')}/symlink.txt`,
  ]);
  // The empty file by which a killed attempt held its folder stays until the next whole report.
  const allowed = ['data/writing_', '.stocktake-hold.json', '.folder-index/'];
  return [...keys].filter(
    (key) => !owned.includes(key) && !allowed.some((start) => key.startsWith(base + start)),
  );
}

function checkObjects(place: string, objects: string[][], truth: Truth, findings: Findings) {
  const wrong = { doubled: [], invented: [], altered: [], lost: [] } as Record<string, string[]>;
  const seen = new Set<string>();
  for (const [key, size] of objects) {
    if (seen.has(key)) wrong.doubled.push(key);
    seen.add(key);
    if (truth.touched.has(key)) continue;
    if (!truth.sizes.has(key)) wrong.invented.push(key);
    else if (truth.sizes.get(key) !== size) wrong.altered.push(key);
  }
  wrong.lost = [...truth.sizes.keys()].filter((key) => !seen.has(key) && !truth.touched.has(key));
  for (const [kind, keys] of Object.entries(wrong))
    if (keys.length > 0) findings.violate(1, `${place} has ${kind} objects: ${sample(keys)}`);
  findings.count('rows checked', objects.length);
}
