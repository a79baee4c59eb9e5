// A stand-in for an S3 store's two listings and its HEAD, for what a real store cannot be made to do here: hold millions
// of keys, answer at a set latency, and misbehave on demand.

import { hash } from 'node:crypto';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { escapeUTF8 } from 'entities';
import { firstIndex } from '../../src/base/first-index.js';
import type { S3Env } from '../../src/local/index.js';
import type { Keys } from './key-shapes.js';
import { listen } from './ports.js';

export interface Reply {
  status: number;
  body: string;
}

export interface StandInOptions {
  /** In the store's order. A key that repeats has that many versions. An array may be changed at any time. */
  keys: Keys;
  compare?(a: string, b: string): number;
  pageSize?: number;
  /** Whether keys are URL-encoded, and whether the answer says so. By default, both. */
  encoding?: 'unannounced' | 'none';
  /** The NextKeyMarker after a key, if not spelled as the keys are. */
  marker?(key: string): string;
  /** Makes all current objects' XML in advance, so that serving takes little of the client's machine. */
  prepared?: boolean;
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

/** The XML of the entries from `start` up to `end`. */
type Render = (start: number, end: number, versions: boolean) => Buffer[];

const ENCODED = '<EncodingType>url</EncodingType>';
const NAMESPACE = 'http://s3.amazonaws.com/doc/2006-03-01/';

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
  const render = options.prepared ? prepare(options.keys) : renderer(options.keys, spellerOf(options));
  let inFlight = 0;
  const server = createServer(async (request, response) => {
    standIn.requests++;
    standIn.mostInFlight = Math.max(standIn.mostInFlight, ++inFlight);
    const query = new URL(request.url ?? '', 'http://stand-in').searchParams;
    const { latencyMs = 0 } = options;
    const latency = sleep(typeof latencyMs === 'number' ? latencyMs : latencyMs(query));
    if (request.method === 'HEAD') {
      const headers = headersOf(
        options,
        decodeURIComponent(request.url?.replace(/^\/[^/]*\/|\?.*/g, '') ?? ''),
      );
      await latency;
      inFlight--;
      return response.writeHead(headers ? 200 : 404, headers ?? { 'Content-Length': 0 }).end();
    }
    const fault = options.fault?.(query, inFlight);
    const status = typeof fault === 'object' ? fault.status : 200;
    const parts =
      typeof fault === 'object'
        ? [Buffer.from(fault.body)]
        : listing(options, render, query, fault === 'empty page');
    await latency;
    inFlight--;
    response.writeHead(status, { 'Content-Length': parts.reduce((sum, part) => sum + part.length, 0) });
    if (fault === 'hang up') response.write(parts[0], () => response.destroy());
    else {
      for (const part of parts) response.write(part);
      response.end();
    }
  });
  const standIn: StandIn = {
    env: {
      AWS_ENDPOINT_URL: `http://${await listen(server)}`,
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

function listing(options: StandInOptions, render: Render, query: URLSearchParams, empty: boolean): Buffer[] {
  const { keys, compare = byteOrder, pageSize = 1000 } = options;
  const keyAt = (index: number) => keys.at(index) as string;
  const versions = query.has('versions');
  const prefix = query.get('prefix') ?? '';
  // A token is the last key, and a random part so that an empty page has a token of its own.
  const token = query.get('continuation-token');
  const after: string = token
    ? JSON.parse(Buffer.from(token, 'base64').toString())[0]
    : (query.get(versions ? 'key-marker' : 'start-after') ?? '');
  // A version marker counts only beside its own key.
  const version = Number(query.get('version-id-marker')?.slice(1));
  const start =
    version >= 0 && keyAt(version) === after
      ? version + 1
      : firstIndex(keys.length, (i) => compare(keyAt(i), after) > 0 && compare(keyAt(i), prefix) >= 0);
  const size = empty ? 0 : Math.min(pageSize, Number(query.get('max-keys') ?? pageSize));
  const total = start + firstIndex(keys.length - start, (i) => !keyAt(start + i).startsWith(prefix));
  const end = Math.min(total, start + size);
  const last = end > start ? keyAt(end - 1) : after;

  let header = `<Name>stand-in</Name>${options.encoding ? '' : ENCODED}<IsTruncated>${end < total}</IsTruncated>`;
  if (end < total && versions) {
    header += `<NextKeyMarker>${(options.marker ?? spellerOf(options))(last)}</NextKeyMarker><NextVersionIdMarker>v${end - 1}</NextVersionIdMarker>`;
  } else if (end < total) {
    const next = Buffer.from(JSON.stringify([last, Math.random()])).toString('base64');
    header += `<NextContinuationToken>${next}</NextContinuationToken>`;
  }
  const root = versions ? 'ListVersionsResult' : 'ListBucketResult';
  return [
    Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>\n<${root} xmlns="${NAMESPACE}">${header}`),
    ...render(start, end, versions),
    Buffer.from(`</${root}>`),
  ];
}

/** The answer to a HEAD, if the store has the key. */
function headersOf({ keys, compare = byteOrder }: StandInOptions, key: string) {
  const index = firstIndex(keys.length, (i) => compare(keys.at(i) as string, key) >= 0);
  if (index === keys.length || keys.at(index) !== key) return undefined;
  const { digest, size, time } = contentOf(index % CONTENTS.length);
  return {
    Connection: 'keep-alive',
    'Content-Length': size,
    ETag: `"${digest}"`,
    'Last-Modified': time.toUTCString(),
  };
}

function contentOf(index: number) {
  const digest = hash('md5', String(index));
  const size = Number.parseInt(digest.slice(0, 6), 16);
  return { digest, size, time: new Date(Date.UTC(2024, 0, 1) + size * 2000) };
}

function entryXml(keys: Keys, index: number, versions: boolean, spell = encodeKey): string {
  const key = keys.at(index) as string;
  const content = `<Key>${spell(key)}</Key>${CONTENTS[index % CONTENTS.length]}`;
  if (!versions) return `<Contents>${content}</Contents>`;
  const isLatest = index === 0 || keys.at(index - 1) !== key;
  return `<Version>${content}<VersionId>v${index}</VersionId><IsLatest>${isLatest}</IsLatest></Version>`;
}

function renderer(keys: Keys, spell: (key: string) => string): Render {
  return (start, end, versions) => [
    Buffer.from(
      Array.from({ length: end - start }, (_, i) => entryXml(keys, start + i, versions, spell)).join(''),
    ),
  ];
}

/** Blocks of 1,000 entries, so that a page is at most two slices. */
function prepare(keys: Keys): Render {
  const blocks = Array.from({ length: Math.ceil(keys.length / 1000) }, (_, block) => {
    const length = Math.min(1000, keys.length - block * 1000);
    const entries = Array.from({ length }, (_, i) => entryXml(keys, block * 1000 + i, false));
    const ends = new Int32Array(length);
    for (const [i, entry] of entries.entries()) ends[i] = (ends[i - 1] ?? 0) + entry.length;
    return { first: block * 1000, bytes: Buffer.from(entries.join(''), 'latin1'), ends };
  });
  return (start, end) =>
    blocks
      .slice(Math.floor(start / 1000), Math.ceil(end / 1000))
      .map(({ first, bytes, ends }) => bytes.subarray(ends[start - first - 1], ends[end - first - 1]));
}

function spellerOf({ encoding }: StandInOptions): (key: string) => string {
  return encoding === 'none' ? escapeUTF8 : encodeKey;
}

function encodeKey(key: string): string {
  if (/^[\w./-]*$/.test(key)) return key;
  return encodeURIComponent(key).replaceAll('%2F', '/').replaceAll('%20', '+');
}

/** Varied enough to be as hard to compress as real sizes, times and ETags, and quick to pick from. */
const CONTENTS = Array.from({ length: 8192 }, (_, i) => {
  const { digest, size, time } = contentOf(i);
  return [
    `<LastModified>${time.toISOString()}</LastModified>`,
    `<ETag>&quot;${digest}&quot;</ETag><Size>${size}</Size><StorageClass>STANDARD</StorageClass>`,
  ].join('');
});
