import type { IncomingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import {
  type $Command,
  ListObjectsV2Command,
  ListObjectVersionsCommand,
  type S3ClientResolvedConfig,
  type ServiceInputTypes,
  type ServiceOutputTypes,
} from '@aws-sdk/client-s3';
import { PermanentError } from '../../base/errors.js';
import { withFreshCache } from './minio.js';
import type { ListPage, Page, PageRequest } from './page.js';
import { NO_VERSIONS, type RawPage, readPage, scanPage } from './parse-page.js';
import { areEncoded, mayBeEncoded } from './url-encoding.js';

export type S3Command<Input extends ServiceInputTypes, Output extends ServiceOutputTypes> = $Command<
  Input,
  Output,
  S3ClientResolvedConfig,
  ServiceInputTypes,
  ServiceOutputTypes
>;

export interface Listing {
  send(command: ListObjectsV2Command): Promise<unknown>;
  bucket: string;
  prefix: string;
  allVersions: boolean;
  expectedOwner?: string;
  fetchOwner?: boolean;
  pageSize?: number;
}

/** With the headers of its answer, and whether that named an encoding. These tell some stores apart. */
export type ListedPage = Page & { headers: IncomingHttpHeaders; namesEncoding: boolean };

/** S3 Express One Zone, which lists in no order and only by whole folders. AWS reserves these endings. */
export function isDirectoryBucket(bucket: string): boolean {
  return /--xa?-s3$/.test(bucket);
}

/** Lists pages of a bucket, with keys as they really are. Failures are the SDK's own, and are not retried. */
export function pageLister(listing: Listing): ListPage<ListedPage> {
  let encodesSilently: boolean | undefined;

  async function namesUnder(prefix: string): Promise<string[]> {
    try {
      return (await fetchPage(listing, { prefix })).entries.keys();
    } catch (error) {
      // The wrong reading of a name may lie outside the prefix that the credentials may list, or be invalid.
      if ([400, 403].includes(statusOf(error))) return [];
      throw error;
    }
  }

  const list: ListPage<ListedPage> = async (request) => {
    const { prefix = listing.prefix } = request;
    const asked = isDirectoryBucket(listing.bucket) ? prefix.slice(0, prefix.lastIndexOf('/') + 1) : prefix;
    const raw = await fetchPage(listing, { ...request, prefix: asked });
    const namesEncoding = raw.header.has('EncodingType');
    if (!namesEncoding && encodesSilently === undefined && mayBeEncoded(raw.entries.bytes))
      encodesSilently = (await areEncoded(raw.entries.keys(), namesUnder)) ?? encodesSilently;
    const { entries, next } = readPage(
      raw,
      { ...request, prefix },
      namesEncoding ? undefined : encodesSilently,
    );
    // MinIO's word that this is the last page holds only if it had its cache.
    const bookmark = !next && request.bookmark && withFreshCache(request.bookmark, listing.allVersions);
    if (bookmark) return list({ ...request, bookmark });
    return {
      entries: asked === prefix ? entries : entries.under(prefix),
      next,
      headers: raw.headers,
      namesEncoding,
    };
  };
  return list;
}

/** The SDK addresses and signs the request and reads any error, but leaves a listing's XML to us. */
async function fetchPage(
  listing: Listing,
  request: PageRequest,
): Promise<RawPage & { headers: IncomingHttpHeaders }> {
  const command = commandFor(listing, request);
  let chunks: Buffer[] = [];
  let headers: IncomingHttpHeaders = {};
  command.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const response = result.response as {
        statusCode: number;
        headers: IncomingHttpHeaders;
        body: Readable;
      };
      headers = response.headers;
      if (response.statusCode === 200) {
        chunks = [];
        for await (const chunk of response.body) chunks.push(chunk);
        response.body = Readable.from([]);
      }
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  await listing.send(command).catch((error) => {
    throw listing.allVersions && [405, 501].includes(statusOf(error))
      ? new PermanentError(NO_VERSIONS)
      : error;
  });
  return { ...scanPage(Buffer.concat(chunks), listing.allVersions), headers };
}

function commandFor(listing: Listing, request: PageRequest): ListObjectsV2Command {
  const { bookmark, startAfter, maxKeys = listing.pageSize, prefix, delimiter } = request;
  const input = {
    Bucket: listing.bucket,
    ExpectedBucketOwner: listing.expectedOwner,
    Prefix: prefix || undefined,
    Delimiter: delimiter,
    EncodingType: 'url',
    MaxKeys: maxKeys,
  } as const;
  if (!listing.allVersions) {
    const position = { ContinuationToken: bookmark?.token, StartAfter: startAfter };
    return new ListObjectsV2Command({ ...input, ...position, FetchOwner: listing.fetchOwner || undefined });
  }
  const position = { KeyMarker: bookmark?.token ?? startAfter, VersionIdMarker: bookmark?.versionId };
  // The two commands differ only in an output that is not used.
  return new ListObjectVersionsCommand({ ...input, ...position }) as ListObjectsV2Command;
}

/** The HTTP status of a failure of the SDK; 0 if there was no answer. */
export function statusOf(error: unknown): number {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode ?? 0;
}
