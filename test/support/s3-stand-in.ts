// A stand-in for an S3 store's two listings, for what a real store cannot be made to do here: hold millions
// of keys, answer at a set latency, and misbehave on demand.

import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { S3Env } from '../../src/local/index.js';
import { firstIndex, type Keys } from './key-shapes.js';

export interface Reply {
  status: number;
  body: string;
}

export interface StandInOptions {
  /** In the store's order. A key that repeats has that many versions. An array may be changed at any time. */
  keys: Keys;
  compare?(a: string, b: string): number;
  pageSize?: number;
  /** From a request's arrival to its answer, including the time to make the page. */
  latencyMs?: number | ((query: URLSearchParams) => number);
  /** Called on each request's arrival, to answer it differently. */
  fault?(query: URLSearchParams, inFlight: number): Reply | 'empty page' | 'hang up' | undefined;
}

export interface StandIn {
  env: S3Env;
  requests: number;
  mostInFlight: number;
  stop(): void;
}

export function errorReply(status: number, code: string): Reply {
  return { status, body: `<Error><Code>${code}</Code><Message>From the stand-in</Message></Error>` };
}

export function byteOrder(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** As a store that walks directories sorts: `foo/x` before `foo.txt`. */
export function folderOrder(a: string, b: string): number {
  return byteOrder(a.replaceAll('/', '\0'), b.replaceAll('/', '\0'));
}

export async function startStandIn(options: StandInOptions): Promise<StandIn> {
  let inFlight = 0;
  const server = createServer(async (request, response) => {
    standIn.requests++;
    standIn.mostInFlight = Math.max(standIn.mostInFlight, ++inFlight);
    const query = new URL(request.url ?? '', 'http://stand-in').searchParams;
    const { latencyMs = 0 } = options;
    const latency = sleep(typeof latencyMs === 'number' ? latencyMs : latencyMs(query));
    const fault = options.fault?.(query, inFlight);
    const reply = typeof fault === 'object' ? fault : { status: 200, body: listing(options, query, !!fault) };
    const body = Buffer.from(reply.body);
    await latency;
    inFlight--;
    response.writeHead(reply.status, { 'Content-Length': body.length });
    if (fault === 'hang up') response.write(body.subarray(0, 40), () => response.destroy());
    else response.end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const standIn: StandIn = {
    env: {
      AWS_ENDPOINT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      AWS_ACCESS_KEY_ID: 'stand-in',
      AWS_SECRET_ACCESS_KEY: 'stand-in-secret',
      AWS_REGION: 'us-east-1',
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    requests: 0,
    mostInFlight: 0,
    stop: () => server.close().closeAllConnections(),
  };
  return standIn;
}

function listing(options: StandInOptions, query: URLSearchParams, empty: boolean): string {
  const { keys, compare = byteOrder, pageSize = 1000 } = options;
  const keyAt = (index: number) => keys.at(index) as string;
  const versions = query.has('versions');
  const prefix = query.get('prefix') ?? '';
  // A token is the last key, and a random part so that an empty page has a token of its own.
  const token = query.get('continuation-token');
  const after: string = token
    ? JSON.parse(Buffer.from(token, 'base64').toString())[0]
    : (query.get(versions ? 'key-marker' : 'start-after') ?? '');
  const start = query.has('version-id-marker')
    ? Number(query.get('version-id-marker')?.slice(1)) + 1
    : firstIndex(keys.length, (i) => compare(keyAt(i), after) > 0 && compare(keyAt(i), prefix) >= 0);
  const limit = start + (empty ? 0 : Math.min(pageSize, Number(query.get('max-keys') ?? pageSize)));

  let xml = `<Name>stand-in</Name><Prefix>${encodeKey(prefix)}</Prefix><EncodingType>url</EncodingType>`;
  let last = after;
  let index = start;
  for (; index < Math.min(limit, keys.length); index++) {
    const key = keyAt(index);
    if (!key.startsWith(prefix)) break;
    const content = `<Key>${encodeKey(key)}</Key>${CONTENTS[index % CONTENTS.length]}`;
    if (versions) {
      const isLatest = index === 0 || keyAt(index - 1) !== key;
      xml += `<Version>${content}<VersionId>v${index}</VersionId><IsLatest>${isLatest}</IsLatest></Version>`;
    } else xml += `<Contents>${content}</Contents>`;
    last = key;
  }
  const truncated = index < keys.length && keyAt(index).startsWith(prefix);
  if (truncated && versions) {
    xml += `<NextKeyMarker>${encodeKey(last)}</NextKeyMarker><NextVersionIdMarker>v${index - 1}</NextVersionIdMarker>`;
  } else if (truncated) {
    const next = Buffer.from(JSON.stringify([last, Math.random()])).toString('base64');
    xml += `<NextContinuationToken>${next}</NextContinuationToken>`;
  }
  const root = versions ? 'ListVersionsResult' : 'ListBucketResult';
  return `<?xml version="1.0" encoding="UTF-8"?>\n<${root} xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><IsTruncated>${truncated}</IsTruncated>${xml}</${root}>`;
}

function encodeKey(key: string): string {
  if (/^[\w./-]*$/.test(key)) return key;
  return encodeURIComponent(key).replaceAll('%2F', '/').replaceAll('%20', '+');
}

/** Varied enough to be as hard to compress as real sizes, times and ETags, and quick to pick from. */
const CONTENTS = Array.from({ length: 4096 }, (_, i) => {
  const digest = hash('md5', String(i));
  const size = Number.parseInt(digest.slice(0, 6), 16);
  return [
    `<LastModified>${new Date(Date.UTC(2024, 0, 1) + size * 2000).toISOString()}</LastModified>`,
    `<ETag>&quot;${digest}&quot;</ETag><Size>${size}</Size><StorageClass>STANDARD</StorageClass>`,
  ].join('');
});
