// An inventory into a temporary directory, and its summary.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import type { Job } from '../../inventory/job/job.js';
import type { FieldName } from '../../report-format/fields.js';
import { openReport } from '../../reports/report.js';
import { withScratchDirectory } from '../../reports/sql/scratch.js';
import { loadSettings } from '../../settings/settings.js';
import { prefixed, s3OptionsOf } from '../../storage/location.js';
import { openStorage } from '../../storage/open.js';
import type { DiskUsage, DiskUsageOptions } from './disk-usage-options.js';
import { prepareJobs } from './inventory-jobs.js';
import { type DirectProgress, runWithoutTemporal } from './without-temporal.js';

/** All that a summary reads, of which a source may lack some. */
const FIELDS: FieldName[] = ['Size', 'LastModifiedDate', 'StorageClass'];

export async function measureDiskUsage(
  source: string | undefined,
  options: DiskUsageOptions,
): Promise<DiskUsage> {
  const { bucket, prefix, versions, concurrency, rowsPerSecond, requestsPerSecond, onProgress } = options;
  options.signal?.throwIfAborted();
  const settings = loadSettings(options.settings);
  if (source && /^[\w.-]+$/.test(source) && !Object.hasOwn(settings.sources, source))
    throw new UsageError(
      `There is no source "${source}" in stocktake.yaml. For an S3 bucket, give s3://${source}.`,
    );
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, ...(options.signal ? [options.signal] : [])]);

  return withScratchDirectory(options.tempDir ?? tmpdir(), async (directory) => {
    const asked = { source, bucket, prefix, versions, concurrency, rowsPerSecond, requestsPerSecond };
    const where = { ...prefixed('source', s3OptionsOf(options)), to: join(directory, 'report') };
    const [prepared, { checkSummaryOptions, summarize }] = await Promise.all([
      prepareJobs({ ...asked, ...where, allBuckets: false }, { settings, say() {} }),
      import('../../reports/folders/summary.js'),
    ]);
    checkSummaryOptions(options);
    const job: Job = { ...prepared.jobs[0], format: 'parquet', fields: FIELDS, skipMissingFields: true };

    // The store is asked while its objects are listed.
    const unlisted = prepared.source.findUnlisted?.(job, signal) ?? Promise.resolve({});
    unlisted.catch(() => {});
    const { manifest } = await runWithoutTemporal({
      job,
      source: prepared.source,
      staging: await openStorage({ url: join(directory, 'staging') }),
      waitSeconds: settings.waitSeconds,
      signal,
      onProgress: (progress) => onProgress?.(...describe(job, progress)),
    });
    const report = await openReport({ url: manifest }, signal);
    const { manifest: _, ...summary } = await summarize(report, {
      ...options,
      prefix: job.prefix,
      tempDir: directory,
    });
    const slow = setTimeout(() => onProgress?.(`${job.bucket}: measuring unfinished uploads`));
    return { ...summary, ...(await unlisted.finally(() => clearTimeout(slow))) };
  }).finally(() => ended.abort());
}

function describe({ bucket }: Job, progress: DirectProgress): [text: string, fraction?: number] {
  const { objects, estimatedObjects, waitingFor } = progress;
  const text = `${bucket}: ${objects.toLocaleString('en-US')} objects${waitingFor ? `, waiting for ${waitingFor}` : ''}`;
  return [text, estimatedObjects ? Math.min(0.99, objects / estimatedObjects) : undefined];
}
