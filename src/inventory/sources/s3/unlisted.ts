// What takes room in a bucket although a listing of its objects does not show it: unfinished multipart uploads,
// and old versions.
import type { IncomingHttpHeaders } from 'node:http';
import {
  GetBucketVersioningCommand,
  ListMultipartUploadsCommand,
  ListPartsCommand,
  type MultipartUpload,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { messageOf } from '../../../base/errors.js';
import type { Scope } from '../../../report-format/manifest.js';
import { connectS3, type S3Connection } from '../../../storage/s3-connection.js';
import { translateS3Error } from '../../../storage/s3-errors.js';
import type { S3Options } from '../../../storage/s3-options.js';
import type { UnfinishedUploads, Unlisted, UploadTotals } from '../../job/unlisted.js';

/** Each upload costs a request, to learn its size. */
const MOST_UPLOADS = 10_000;
const REQUESTS_AT_ONCE = 16;

const DAY_MS = 86_400_000;
/** Each band holds what is younger than its limit and not in an earlier one. */
const AGES: [days: number, name: string][] = [
  [1, 'under 1 day'],
  [7, '1 to 7 days'],
  [30, '7 to 30 days'],
  [Infinity, '30 days or more'],
];

/** These answer from one server's memory. Their older versions list nothing unless they are given a whole key. */
const FORGETFUL_SERVERS = /^(MinIO|RustFS)/i;

interface Asking {
  connection: S3Connection;
  bucket: string;
  prefix: string;
  signal: AbortSignal;
}

interface Upload {
  began?: Date;
  bytes: number | null;
}

export async function findUnlisted(
  s3: S3Options,
  { bucket, prefix, versions }: Omit<Scope, 'source'>,
  signal: AbortSignal,
): Promise<Unlisted> {
  const asking = { connection: connectS3(s3), bucket, prefix, signal };
  const [uploads, hasUncountedVersions] = await Promise.all([
    countUploads(asking),
    versions === 'current' && keepsOldVersions(asking),
  ]);
  return { uploads, ...(hasUncountedVersions && { hasUncountedVersions }) };
}

/** A refusal or a failure is part of the answer, since the objects' totals are worth having without this. */
async function countUploads(asking: Asking): Promise<UnfinishedUploads> {
  const explain = (error: unknown, action: string, permission: string): string => {
    asking.signal.throwIfAborted();
    const { name } = error as Error;
    if (name === 'AccessDenied')
      return `These credentials may not ${action} (${name}). They need ${permission}.`;
    if (name === 'NotImplemented') return `The store cannot ${action} (${name}).`;
    return messageOf(translateS3Error(error, action));
  };
  const { listed, doubt } = await listUploads(asking).catch((error) => ({
    listed: [],
    doubt: explain(error, 'list the uploads', 's3:ListBucketMultipartUploads'),
  }));

  let unmeasured: string | undefined;
  async function measure(upload: MultipartUpload): Promise<Upload[]> {
    try {
      return [{ began: upload.Initiated, bytes: unmeasured ? null : await sizeOf(asking, upload) }];
    } catch (error) {
      // It was completed or aborted since it was listed.
      if ((error as Error).name === 'NoSuchUpload') return [];
      unmeasured ??= explain(error, "list the uploads' parts", 's3:ListMultipartUploadParts');
      return [{ began: upload.Initiated, bytes: null }];
    }
  }
  const uploads = (await pMap(listed, measure, { concurrency: REQUESTS_AT_ONCE })).flat();
  if (doubt && uploads.length === 0)
    return { count: null, bytes: null, complete: false, byAge: [], note: doubt };

  const times = uploads.flatMap(({ began }) => began?.getTime() ?? []);
  return {
    ...totalOf(uploads),
    complete: !doubt,
    oldest: times.length > 0 ? new Date(Math.min(...times)) : undefined,
    byAge: groupByAge(uploads),
    note: [doubt, unmeasured].filter(Boolean).join(' ') || undefined,
  };
}

/** `doubt` says why there may be more. The store is not told the prefix: with one, MinIO would list nothing. */
async function listUploads(asking: Asking): Promise<{ listed: MultipartUpload[]; doubt?: string }> {
  const { connection, bucket, prefix, signal } = asking;
  const listed: MultipartUpload[] = [];
  let position: { KeyMarker?: string; UploadIdMarker?: string } = {};
  let server = '';
  for (;;) {
    const command = new ListMultipartUploadsCommand({ Bucket: bucket, ...position });
    command.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        server = (result.response as { headers: IncomingHttpHeaders }).headers.server?.toString() ?? '';
        return result;
      },
      { step: 'deserialize' },
    );
    const { Bucket, Uploads, IsTruncated, NextKeyMarker, NextUploadIdMarker } = await connection.send(
      command,
      signal,
    );
    // A store that does not know the request may take it for a listing of objects.
    if (Bucket === undefined && !Uploads) return { listed, doubt: 'The store does not list them.' };
    const lost = { listed, doubt: 'The store has more, but does not say where its list goes on.' };
    const isRepeat = NextKeyMarker === position.KeyMarker && NextUploadIdMarker === position.UploadIdMarker;
    if (IsTruncated && position.KeyMarker && isRepeat) return lost;
    for (const upload of Uploads ?? []) if (upload.Key?.startsWith(prefix)) listed.push(upload);

    if (listed.length > MOST_UPLOADS) {
      const doubt = `Only the first ${MOST_UPLOADS.toLocaleString('en-US')} were counted.`;
      return { listed: listed.slice(0, MOST_UPLOADS), doubt };
    }
    if (!IsTruncated) break;
    if (!NextKeyMarker) return lost;
    position = { KeyMarker: NextKeyMarker, UploadIdMarker: NextUploadIdMarker };
  }
  const name = FORGETFUL_SERVERS.exec(server)?.[0];
  return {
    listed,
    doubt: name && `${name} lists at most those that began on one server since it last started.`,
  };
}

async function sizeOf(
  { connection, bucket, signal }: Asking,
  { Key, UploadId }: MultipartUpload,
): Promise<number> {
  let bytes = 0;
  for (let PartNumberMarker: string | undefined; ; ) {
    const command = new ListPartsCommand({ Bucket: bucket, Key, UploadId, PartNumberMarker });
    const { Parts = [], IsTruncated } = await connection.send(command, signal);
    for (const { Size = 0 } of Parts) bytes += Size;
    if (!IsTruncated) return bytes;
    const last = Parts.at(-1)?.PartNumber ?? 0;
    if (last <= Number(PartNumberMarker ?? 0)) throw new Error("the store's list of parts does not go on");
    PartNumberMarker = String(last);
  }
}

function groupByAge(uploads: Upload[]): UnfinishedUploads['byAge'] {
  const now = Date.now();
  const ageOf = ({ began }: Upload): string | null =>
    AGES.find(([days]) => began && now - began.getTime() < days * DAY_MS)?.[1] ?? null;
  return [...AGES.map(([, name]) => name), null]
    .map((name) => ({ name, ...totalOf(uploads.filter((upload) => ageOf(upload) === name)) }))
    .filter(({ count }) => count > 0);
}

function totalOf(uploads: Upload[]): UploadTotals {
  const isMeasured = uploads.every(({ bytes }) => bytes !== null);
  return {
    count: uploads.length,
    bytes: isMeasured ? uploads.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0) : null,
  };
}

/** False also if the store cannot say. A bucket whose versioning is suspended still has its old versions. */
function keepsOldVersions({ connection, bucket, signal }: Asking): Promise<boolean> {
  return connection.send(new GetBucketVersioningCommand({ Bucket: bucket }), signal).then(
    ({ Status }) => Status === 'Enabled' || Status === 'Suspended',
    () => false,
  );
}
