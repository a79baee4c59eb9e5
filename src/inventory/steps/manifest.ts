import { PermanentError } from '../../base/errors.js';
import { fieldsNamed } from '../../report-format/fields.js';
import { FORMATS } from '../../report-format/formats.js';
import {
  CELLS_FILE,
  CHECKSUM_FILE,
  DETAILS_FILE,
  LANDMARKS_FILE,
  MANIFEST_FILE,
  type Manifest,
  type ReportDetails,
  reportFolder,
} from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { loadEncoder } from '../formats/encoder.js';
import { finishedIndex } from '../incremental/cell-index.js';
import type { JobResult } from '../job/job.js';
import { tilesWholeBucket } from '../job/regions.js';
import { dataPrefix, openDestination, type Run } from '../job/run.js';
import { type DataFile, getReceipts, getStaged, putJson, type Receipt } from '../job/staging.js';
import { clearIfEnded } from './clear.js';
import { overtaken, reservingFolder } from './folders.js';
import { landmarksToLeave } from './landmarks.js';
import { allReceipts, handoverKey, type RoundOutcome } from './plan.js';

export interface WrittenManifest {
  result: JobResult;
  md5: string;
}

/** Proves that the groups covered the bucket exactly once, and lists their files in the manifest. */
export async function writeManifest(staging: Storage, outcome: RoundOutcome): Promise<WrittenManifest> {
  const { run, round } = outcome;
  const { job, reportTime, fields, facts } = run;
  const receipts = await getReceipts(staging, await allReceipts(staging, outcome));
  if (!tilesWholeBucket(receipts.flatMap(({ covered }) => covered))) {
    throw new PermanentError(
      'The groups do not cover the bucket exactly once. This is a fault in Stocktake.',
    );
  }
  const { destination, base } = await openDestination(job);
  const folder = `${base}${reportFolder(reportTime)}/`;

  const files = receipts.flatMap((receipt) => receipt.files);
  await checkDelivered(destination, base, run, files);
  const reused = files.filter(({ origin }) => origin.place === 'destination');
  const details: ReportDetails = {
    version: 1,
    scope: { source: job.source, bucket: job.bucket, prefix: job.prefix, versions: job.versions },
    sourceKind: run.sourceKind,
    objects: sum(files.map(({ rows }) => rows)),
    objectBytes: facts.fields.includes('Size') ? sum(files.map(({ objectBytes }) => objectBytes)) : undefined,
    asOf: facts.asOf,
    ...readingTimes(run, receipts),
    rows: files.map(({ rows }) => rows),
  };
  const manifest: Manifest = {
    sourceBucket: job.bucket,
    destinationBucket: destination.bucketUrl.replace('s3://', 'arn:aws:s3:::'),
    version: '2016-11-30',
    creationTimestamp: String(reportTime),
    fileFormat: FORMATS[job.format].manifestName,
    fileSchema: (await loadEncoder(job.format)).schema(fieldsNamed(fields)),
    files: files.map(({ key, size, md5 }) => ({
      key: destination.prefix + base + key,
      size,
      MD5checksum: md5,
    })),
  };
  const cells = job.incremental && (await finishedIndex(staging, run, receipts));
  const landmarks = landmarksToLeave(receipts);
  const { md5 } = await reservingFolder(run, async () => {
    // Staging is cleared when a run ends.
    await getStaged(staging, handoverKey(round.key));
    if ((await destination.size(folder + CHECKSUM_FILE)) !== undefined) throw overtaken(destination, folder);
    if (cells) await putJson(destination, folder + CELLS_FILE, cells);
    if (landmarks) await putJson(destination, folder + LANDMARKS_FILE, landmarks);
    await putJson(destination, folder + DETAILS_FILE, details);
    return destination.put(folder + MANIFEST_FILE, Buffer.from(JSON.stringify(manifest, null, 2)));
  });
  await clearIfEnded(staging, run, handoverKey(round.key));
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

/**
 * Between these times lies every state of the bucket that the report shows. A standby shows an earlier state than
 * the present one. For what 0.1.0 began, the job's start and the present are the closest bounds that are known.
 */
function readingTimes(run: Run, receipts: Receipt[]): Pick<ReportDetails, 'readFrom' | 'readUntil'> {
  const began = run.plannedAt ?? run.startedAt;
  const from = run.facts.asOf ? Math.min(began, Date.parse(run.facts.asOf)) : began;
  const until = receipts.reduce((latest, { readUntil = Date.now() }) => Math.max(latest, readUntil), began);
  return { readFrom: new Date(from).toISOString(), readUntil: new Date(until).toISOString() };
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

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
