// A folder index against a plain sum of its report's rows, read as docs/folders.md describes its files.
import { createHash } from 'node:crypto';
import { readBytes } from '../support/read-report.js';
import { type Findings, sample } from './findings.js';
import { queryParquet } from './parquet.js';

/** For each folder: the objects and bytes in all that is below it, and then those directly in it. */
export type FolderSums = Map<string, number[]>;

const TOTALS = `SELECT folder, sum(objects), sum(bytes), sum(own_objects), sum(own_bytes) FROM files GROUP BY folder`;
const DETAILS = `SELECT folder, sum(objects), sum(bytes) FROM files WHERE depth < 2 GROUP BY folder, facet`;

export function sumByFolder(objects: string[][]): FolderSums {
  const sums: FolderSums = new Map();
  for (const [key, size] of objects) {
    const names = key.split('/').slice(0, -1);
    for (let depth = 0, folder = ''; depth <= names.length; folder += `${names[depth++]}/`) {
      const amounts = depth === names.length ? [1, +size, 1, +size] : [1, +size, 0, 0];
      sums.set(
        folder,
        amounts.map((amount, index) => amount + (sums.get(folder)?.[index] ?? 0)),
      );
    }
  }
  return sums;
}

/** `name` is where the index's files are, up to their first dot. Fails if one of them cannot be read. */
export async function checkIndex(
  name: string,
  report: { checksum: string; sums: FolderSums },
  findings: Findings,
) {
  const violate = (problem: string) => findings.violate('indexes', `The index ${name} ${problem}`);
  const { facts, digests } = JSON.parse(String(await readBytes(`${name}.json`)));
  async function query(table: string, text: string) {
    const bytes = await readBytes(`${name}.${table}.${digests[table].slice(0, 16)}.parquet`);
    if (createHash('sha256').update(bytes).digest('hex') !== digests[table]) violate(`has damaged ${table}.`);
    return queryParquet([bytes], text);
  }
  const [totals, details] = [await query('totals', TOTALS), await query('details', DETAILS)];

  if (facts.checksum !== report.checksum) violate('is of another report.');
  const wrong = [['', facts.objects, facts.bytes], ...totals, ...details]
    .filter(([folder, ...amounts]) =>
      amounts.some((amount, index) => +amount !== report.sums.get(folder)?.[index]),
    )
    .map(([folder, ...amounts]) => `"${folder}" has ${amounts}, not ${report.sums.get(folder)}`);
  if (wrong.length > 0) violate(`has wrong totals: ${sample(wrong)}`);
  const held = new Set(totals.map(([folder]) => folder));
  const absent = [...report.sums.keys()].filter((folder) => /^([^/]*\/)?$/.test(folder) && !held.has(folder));
  if (absent.length > 0) violate(`lacks top-level folders: ${sample(absent)}`);
  findings.count('indexes checked');
  findings.count('folder totals checked', totals.length);
}
