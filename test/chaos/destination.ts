// Follows one configuration's reports from when they appear until they are pruned, with none of the product's code.
import pLimit from 'p-limit';
import { messageOf } from '../../src/base/errors.js';
import { filesUnder, parseCsvReport, readDataFiles } from '../support/read-report.js';
import { checkIndex, type FolderSums, sumByFolder } from './check-index.js';
import { searchForSecrets } from './check-secrets.js';
import type { Configuration } from './configurations.js';
import { sample } from './findings.js';
import { queryParquet } from './parquet.js';
import { persist } from './waiting.js';
import type { World } from './world.js';

export type Destination = ReturnType<typeof followDestination>;

export interface SeenReport {
  /** Of its manifest. */
  place: string;
  checksum: string;
  /** The keys of its manifest and data files. */
  keys: string[];
  /** Each one's key and size. Dropped once they have been compared with the source. */
  objects?: string[][];
  sums: FolderSums;
  isPruned?: boolean;
  isIndexChecked?: boolean;
}

/** As opposed to a store that is down. */
const isDamage = ({ name, code }) => name === 'NoSuchKey' || name === 'AssertionError' || code === 'ENOENT';

export function followDestination(world: World, configuration: Configuration) {
  const { findings } = world;
  const { job, keep } = configuration;
  const [root, base] = [job.destination.url, `${job.bucket}/${job.id}/`];
  /** By the name of the dated folder. */
  const seen = new Map<string, SeenReport>();
  const indexOf = (folder: string) => `${base}.folder-index/${folder}`;

  async function list() {
    const keys = new Set(await filesUnder(root));
    const whole = [...keys].flatMap((key) => /([^/]+)\/manifest\.checksum$/.exec(key)?.[1] ?? []);
    return { keys, whole };
  }

  /** A prune removes the checksum first. So if it is there after a file was found missing, both were so at once. */
  async function unlessWithdrawn(folder: string, problem: string) {
    if ((await list()).whole.includes(folder))
      findings.violate(2, `${root}/${base}${folder} has a checksum, but is not whole: ${problem}`);
  }

  async function read(folder: string) {
    const manifestKey = `${base}${folder}/manifest.json`;
    const place = `${root}/${manifestKey}`;
    const report = await readDataFiles(place).catch((error) => {
      if (!isDamage(error)) throw error;
      return unlessWithdrawn(folder, messageOf(error));
    });
    if (!report) return;
    const { manifest, checksum, files } = report;
    const objects =
      manifest.fileFormat === 'CSV'
        ? parseCsvReport(report).rows.map(({ Key, Size }) => [Key, Size])
        : await queryParquet(files, "SELECT key, coalesce(size::text, '') FROM files");
    searchForSecrets(world, place, JSON.stringify([manifest, objects]));
    const keys = [manifestKey, ...manifest.files.map(({ key }) => key)];
    seen.set(folder, { place, checksum, keys, objects, sums: sumByFolder(objects) });
    findings.count(`reports checked, ${manifest.fileFormat}`);
  }

  async function checkPruned(folder: string) {
    // Listed again, since a job may have published a report and pruned this one during the last listing.
    const { keys, whole } = await list();
    const newer = new Set([...seen.keys(), ...whole].filter((other) => other > folder));
    if (newer.size < keep)
      findings.violate('Keep', `${root}/${base}${folder} was removed, and is among the newest ${keep}.`);
    if (!keys.has(`${indexOf(folder)}.json`))
      findings.violate('Keep', `${root}/${base}${folder} was removed before it had an index.`);
    findings.count('reports pruned');
  }

  async function look() {
    const { keys, whole } = await list();
    for (const [folder, report] of seen) {
      const missing = report.keys.filter((key) => !keys.has(key));
      if (whole.includes(folder)) {
        if (missing.length > 0) await unlessWithdrawn(folder, `it lacks ${sample(missing)}`);
      } else if (!report.isPruned) {
        await checkPruned(folder);
        report.isPruned = true;
      }
      if (report.isIndexChecked || !keys.has(`${indexOf(folder)}.json`)) continue;
      await checkIndex(`${root}/${indexOf(folder)}`, report, findings).catch((error) => {
        if (!isDamage(error)) throw error;
        findings.violate('indexes', `The index ${root}/${indexOf(folder)} is not whole: ${messageOf(error)}`);
      });
      report.isIndexChecked = true;
    }
    for (const folder of whole) if (!seen.has(folder)) await read(folder);
    return { keys, whole };
  }

  const inTurn = pLimit(1);
  return {
    ...configuration,
    root,
    base,
    seen,
    next: () => configuration.next(seen.size),
    /** Checks what has changed, at any time. No report is missed if it is called between every two runs. */
    look: () => inTurn(() => persist(look)),
  };
}
