import type { IncomingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { ListObjectsV2Command, ListObjectVersionsCommand, type S3Client } from '@aws-sdk/client-s3';
import pRetry from 'p-retry';
import { PermanentError } from '../../../base/errors.js';
import type { Scope } from '../../../report-format/manifest.js';
import { translateS3Error } from '../../../storage/s3-errors.js';
import type { Pacer } from './pacer.js';
import type { ListPage, PageRequest } from './page.js';
import { parsePage } from './parse-page.js';
import { isSeaweedfs, withoutSkippedVersions } from './seaweedfs-versions.js';

export interface ListOptions {
  /** It must not retry by itself, or the pacer would not see every request. */
  client: S3Client;
  scope: Scope;
  fetchOwner: boolean;
  pageSize?: number;
  pacer: Pacer;
  retries: number;
  signal: AbortSignal;
}

const BACKOFF = { minTimeout: 50, maxTimeout: 5000, randomize: true };

/** Lists pages of a job's bucket, paced and with retries. */
export function pageLister(options: ListOptions): ListPage {
  const { scope, pacer, retries, signal } = options;
  const attempt = async (request: PageRequest) => {
    try {
      const { xml, headers } = await pacer.send(() => fetchListing(options, request));
      return { ...parsePage(xml, scope.versions === 'all'), fromSeaweedfs: isSeaweedfs(headers, xml) };
    } catch (error) {
      throw translateS3Error(error, `list s3://${scope.bucket}`);
    }
  };
  const list: ListPage = (request) =>
    pRetry(() => attempt(request), {
      ...BACKOFF,
      retries: request.once ? 0 : retries,
      shouldRetry: ({ error }) => !(error instanceof PermanentError),
      signal,
    });
  return scope.versions === 'all' ? withoutSkippedVersions(list, scope.prefix) : list;
}

/** The SDK addresses and signs the request and reads any error, but leaves a listing's XML to us. */
async function fetchListing(
  options: ListOptions,
  request: PageRequest,
): Promise<{ xml: Buffer; headers: IncomingHttpHeaders }> {
  const command = commandFor(options, request);
  const chunks: Buffer[] = [];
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
        for await (const chunk of response.body) chunks.push(chunk);
        response.body = Readable.from([]);
      }
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  await options.client.send(command, { abortSignal: options.signal });
  return { xml: Buffer.concat(chunks), headers };
}

function commandFor(
  { scope, fetchOwner, pageSize }: ListOptions,
  request: PageRequest,
): ListObjectsV2Command {
  const { bookmark, startAfter, maxKeys = pageSize, prefix = scope.prefix, delimiter } = request;
  // Without encoding, a key with a control character would break the XML.
  const input = {
    Bucket: scope.bucket,
    Prefix: prefix || undefined,
    Delimiter: delimiter,
    EncodingType: 'url',
    MaxKeys: maxKeys,
  } as const;
  if (scope.versions === 'current') {
    const position = { ContinuationToken: bookmark?.token, StartAfter: startAfter };
    return new ListObjectsV2Command({ ...input, ...position, FetchOwner: fetchOwner || undefined });
  }
  const position = { KeyMarker: bookmark?.token ?? startAfter, VersionIdMarker: bookmark?.versionId };
  // The two commands differ only in an output that is not used.
  return new ListObjectVersionsCommand({ ...input, ...position }) as ListObjectsV2Command;
}
