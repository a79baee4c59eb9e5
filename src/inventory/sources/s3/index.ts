import { setMaxListeners } from 'node:events';
import { ListBucketsCommand } from '@aws-sdk/client-s3';
import pRetry from 'p-retry';
import { PermanentError } from '../../../base/errors.js';
import { isDirectoryBucket, pageLister } from '../../../storage/listing/list-page.js';
import type { ListPage } from '../../../storage/listing/page.js';
import { connectS3 } from '../../../storage/s3-connection.js';
import { translateS3Error } from '../../../storage/s3-errors.js';
import type { Job } from '../../job/job.js';
import { type Landmark, thinLandmarks } from '../../job/landmarks.js';
import { WHOLE_BUCKET } from '../../job/regions.js';
import type { ReadRequest, ReadResult, Source } from '../../job/source.js';
import { encodeRows, LISTED_FIELDS } from './encode-rows.js';
import { Pacer } from './pacer.js';
import { DisorderError, openRange, regionsOf } from './ranges.js';
import { withoutSkippedVersions } from './seaweedfs-versions.js';
import type { S3SourceSettings } from './settings.js';
import { Splitter } from './splitter.js';
import { listTurn } from './turn.js';
import { findUnlisted } from './unlisted.js';

/** About 30 seconds of waiting, after which the whole turn fails and is tried again. */
const READ_RETRIES = 12;
const INSPECT_RETRIES = 4;
const BACKOFF = { minTimeout: 50, maxTimeout: 5000, randomize: true };
const DEFAULT_TURN_SECONDS = 30;
/** How many requests a job may have in flight before the store has shown that it takes more. */
const FIRST_SLOTS = 8;

/**
 * A bucket that is read through its own listing. All that remains of it is always one group, and each read
 * takes a turn at it: a limited time of listing in parallel, after which the job saves its place.
 */
export function s3Source(settings: S3SourceSettings): Source {
  /** A command checks its job before it starts it, and the job's own check need not ask again. */
  let inspected: string | undefined;
  return {
    kind: 'listing',
    listBuckets: () => listBuckets(settings),
    findUnlisted: (job, signal) => findUnlisted(settings, job, signal),

    async inspect(job) {
      const options = { fetchOwner: false, retries: INSPECT_RETRIES, slots: 1 };
      const scope = JSON.stringify([job.bucket, job.prefix, job.versions]);
      if (scope !== inspected) await withListing(settings, job, options, (list) => list({ maxKeys: 1 }));
      inspected = scope;
      return { fields: LISTED_FIELDS };
    },

    async plan(job, remainders) {
      const regions = remainders.flatMap((remainder) => remainder.regions);
      const serial =
        isDirectoryBucket(job.bucket) || remainders.some(({ reason }) => reason === 'disordered');
      return regions.length === 0
        ? []
        : [{ shard: 0, regions, rows: 0, serial, hints: remainders[0]?.hints }];
    },

    async read(request) {
      try {
        return await readTurn(settings, request);
      } catch (error) {
        request.signal.throwIfAborted();
        if (!(error instanceof DisorderError)) throw error;
        return { covered: [], remainder: { regions: [WHOLE_BUCKET], reason: 'disordered' } };
      }
    },
  };
}

async function listBuckets(settings: S3SourceSettings): Promise<string[]> {
  const names: string[] = [];
  let ContinuationToken: string | undefined;
  try {
    do {
      const page = await connectS3(settings).send(new ListBucketsCommand({ ContinuationToken }));
      names.push(...(page.Buckets ?? []).flatMap(({ Name }) => Name ?? []));
      ContinuationToken = page.ContinuationToken;
    } while (ContinuationToken);
  } catch (error) {
    throw translateS3Error(error, "list the store's buckets");
  }
  return names;
}

async function readTurn(settings: S3SourceSettings, request: ReadRequest): Promise<ReadResult> {
  const { job, group, fields, signal } = request;
  const open = group.regions.map(openRange);
  const deadline = performance.now() + 1000 * (settings.turnSeconds ?? DEFAULT_TURN_SECONDS);
  const fetchOwner = fields.some(({ name }) => name === 'ObjectOwner');
  const splitter = new Splitter(job.prefix, group.hints ?? { landmarks: [] }, open[0]?.from === null);
  const landmarks: Landmark[] = [];
  let writing = Promise.resolve();
  try {
    // There are about as many ranges as the store took requests at once in the turn before.
    const slots = open[0]?.from === null ? FIRST_SLOTS : open.length;
    const options = { fetchOwner, retries: READ_RETRIES, slots, signal };
    const ranges = await withListing(settings, job, options, (list, pacer, stopped) =>
      listTurn(open, {
        list,
        emit(entries) {
          const rows = encodeRows(entries, fields);
          landmarks.push([entries.at(-1)?.key as string, entries.length]);
          writing = writing.then(() => (stopped.aborted ? undefined : request.write(rows)));
          return writing;
        },
        splitter,
        allVersions: job.versions === 'all',
        serial: Boolean(group.serial || open[0]?.cursor?.serial),
        slots: () => pacer.slots,
        isOver: () => performance.now() > deadline,
      }),
    );
    signal.throwIfAborted();
    const { covered, unread } = regionsOf(ranges);
    return {
      covered,
      remainder: { regions: unread, reason: 'unread', hints: splitter.hints },
      landmarks: thinLandmarks(landmarks),
    };
  } finally {
    // No write may outlast the read, even one that failed.
    await writing.catch(() => {});
  }
}

/** Runs `work` with a paced listing that retries, and then stops whatever requests it has left in flight. */
async function withListing<T>(
  settings: S3SourceSettings,
  { bucket, prefix, versions, concurrency }: Job,
  options: { fetchOwner: boolean; retries: number; slots: number; signal?: AbortSignal },
  work: (list: ListPage, pacer: Pacer, stopped: AbortSignal) => Promise<T>,
): Promise<T> {
  const { fetchOwner, retries, slots } = options;
  const { requestsPerSecond, pageSize } = settings;
  const done = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, done.signal]) : done.signal;
  setMaxListeners(0, signal);
  // The SDK must not retry by itself, or the pacer would not see every request.
  const connection = connectS3(settings, 1);
  const pacer = new Pacer({ concurrency, slots, requestsPerSecond, signal });
  const allVersions = versions === 'all';
  const listOnce = pageLister({
    send: (command) => pacer.send(() => connection.send(command, signal)),
    bucket,
    prefix,
    allVersions,
    fetchOwner,
    pageSize,
  });
  const list: typeof listOnce = (request) =>
    pRetry(
      () =>
        listOnce(request).catch((error) => Promise.reject(translateS3Error(error, `list s3://${bucket}`))),
      {
        ...BACKOFF,
        retries: request.once ? 0 : retries,
        shouldRetry: ({ error }) => !(error instanceof PermanentError),
        signal,
      },
    );
  try {
    return await work(allVersions ? withoutSkippedVersions(list, prefix) : list, pacer, signal);
  } finally {
    done.abort();
  }
}
