import { createHash } from 'node:crypto';
import { PermanentError } from '../../base/errors.js';
import { fieldsNamed } from '../../report-format/fields.js';
import {
  CELLS_FILE,
  CHECKSUM_FILE,
  DETAILS_FILE,
  MANIFEST_FILE,
  type Manifest,
  type ReportDetails,
  reportFolder,
  symlinkKey,
} from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { loadFormat } from '../formats/index.js';
import { finishedIndex } from '../incremental/cell-index.js';
import type { JobResult } from '../job/job.js';
import { tilesWholeBucket } from '../job/regions.js';
import { dataPrefix, openDestination, type Run } from '../job/run.js';
import { type DataFile, getReceipts, putJson } from '../job/staging.js';
import { clearIfEnded } from './clear.js';
import { allReceipts, ledgerKey, type RoundOutcome } from './plan.js';

export interface WrittenManifest {
  result: JobResult;
  md5: string;
}

/** Proves that the groups covered the bucket exactly once, and lists their files in the manifest. */
export async function writeManifest(staging: Storage, outcome: RoundOutcome): Promise<WrittenManifest> {
  const { job, reportTime, fields, facts } = outcome.run;
  const receipts = await getReceipts(staging, await allReceipts(staging, outcome));
  if (!tilesWholeBucket(receipts.flatMap(({ covered }) => covered))) {
    throw new PermanentError(
      'The groups do not cover the bucket exactly once. This is a fault in Stocktake.',
    );
  }
  const { destination, base } = await openDestination(job);
  const folder = `${base}${reportFolder(reportTime)}/`;
  if ((await destination.size(folder + CHECKSUM_FILE)) !== undefined) throw overtaken(destination, folder);

  const files = receipts.flatMap((receipt) => receipt.files);
  await checkDelivered(destination, base, outcome.run, files);
  const reused = files.filter(({ origin }) => origin.place === 'destination');
  const format = await loadFormat(job.format);
  const details: ReportDetails = {
    version: 1,
    scope: { source: job.source, bucket: job.bucket, prefix: job.prefix, versions: job.versions },
    objects: sum(files.map(({ rows }) => rows)),
    objectBytes: facts.fields.includes('Size') ? sum(files.map(({ objectBytes }) => objectBytes)) : undefined,
    asOf: facts.asOf,
    rows: files.map(({ rows }) => rows),
  };
  const manifest: Manifest = {
    sourceBucket: job.bucket,
    destinationBucket: destination.bucketUrl.replace('s3://', 'arn:aws:s3:::'),
    version: '2016-11-30',
    creationTimestamp: String(reportTime),
    fileFormat: format.name,
    fileSchema: format.schema(fieldsNamed(fields)),
    files: files.map(({ key, size, md5 }) => ({
      key: destination.prefix + base + key,
      size,
      MD5checksum: md5,
    })),
  };
  if (job.incremental)
    await putJson(destination, folder + CELLS_FILE, await finishedIndex(staging, outcome.run, files));
  await putJson(destination, folder + DETAILS_FILE, details);
  const { md5 } = await destination.put(
    folder + MANIFEST_FILE,
    Buffer.from(JSON.stringify(manifest, null, 2)),
  );
  await clearIfEnded(staging, outcome.run, ledgerKey(outcome.round.key));
  const result = {
    manifest: destination.locate(folder + MANIFEST_FILE),
    objects: details.objects,
    files: files.length,
    reportBytes: sum(files.map(({ size }) => size)),
    objectBytes: details.objectBytes,
    asOf: details.asOf,
    reusedObjects: job.incremental ? sum(reused.map(({ rows }) => rows)) : undefined,
  };
  return { result, md5 };
}

/** Writes the checksum, which tells readers that the report is whole, and then Hive's list of its files. */
export async function publishReport(run: Run, md5: string): Promise<void> {
  const { destination, base } = await openDestination(run.job);
  const name = reportFolder(run.reportTime);
  const folder = `${base}${name}/`;
  const ownManifest = async (): Promise<Buffer | undefined> => {
    const bytes = await destination.get(folder + MANIFEST_FILE);
    return bytes && createHash('md5').update(bytes).digest('hex') === md5 ? bytes : undefined;
  };
  const bytes = await ownManifest();
  if (!bytes) throw overtaken(destination, folder);
  await destination.put(folder + CHECKSUM_FILE, Buffer.from(`${md5}\n`));
  // A job that was terminated while this attempt was held up may have been cleared up since.
  if (!(await ownManifest())) {
    await destination.remove([folder + CHECKSUM_FILE]);
    throw overtaken(destination, folder);
  }

  const { files }: Manifest = JSON.parse(bytes.toString());
  const lines = files.map(({ key }) => `${destination.bucketUrl}/${key}`);
  await destination.put(base + symlinkKey(name), Buffer.from(lines.join('\n')));
}

/** Files can go while a job waits to be resumed, and two machines may each have a directory of that name. */
async function checkDelivered(
  destination: Storage,
  base: string,
  { runId }: Run,
  files: DataFile[],
): Promise<void> {
  const present = new Set(await destination.list(base + dataPrefix(runId)));
  const absent = files.find(({ key }) => !present.has(base + key));
  if (!absent) return;
  throw new PermanentError(
    `${destination.locate(base + absent.key)} was delivered but is not there. ` +
      'Either something removed it, or the workers do not all share that destination. Run the job again.',
  );
}

function overtaken(destination: Storage, folder: string): PermanentError {
  return new PermanentError(
    `Another job wrote to ${destination.locate(folder)} while this one ran. ` +
      'Run a configuration from one place at a time, or give each job its own id.',
  );
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
