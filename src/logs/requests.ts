// A log's rows as requests for objects.
import { posix } from 'node:path';
import { PermanentError } from '../base/errors.js';
import { DAY } from '../base/zones.js';
import type { Column } from './format.js';
import { column, type LogOptions, type PassedOver } from './options.js';
import { readLog } from './read-log.js';
import { pathOf } from './urls.js';

export interface RequestOptions extends LogOptions {
  /** What comes before an object's key in its URL. By default, `/`. */
  urlPrefix?: string;
  pathColumn?: string;
  methodColumn?: string;
  statusColumn?: string;
}

export interface Request {
  time: number;
  /** Undefined if it neither read nor wrote an object. */
  kind: 'read' | 'write' | undefined;
  /** The keys that it may have meant. Servers differ, and it is safer to name one too many. */
  keys: string[];
  /** Only if the log names one. */
  bucket: string | undefined;
}

/** These hold a URL as the client sent it. A path under another name may have been decoded already. */
const URL_NAMES = ['url', 'request_uri', 'request.uri', 'request'];
const KEY_NAMES = ['key', 'api.object'];
/** As nginx, Caddy, Traefik, Envoy and MinIO name them. */
const USUAL_NAMES = {
  time: ['time', 'timestamp', '@timestamp', 'ts', 'time_iso8601', 'time_local', 'start_time'],
  path: [...URL_NAMES, 'uri', 'path', 'RequestPath', ...KEY_NAMES, 'action'],
  method: ['method', 'request_method', 'request.method', 'RequestMethod'],
  status: ['status', 'status_code', 'DownstreamStatus', 'response_code', 'api.statusCode'],
};

const REQUEST_LINE = /^([A-Z]+) (.*) HTTP\/[\d.]+$/s;
const S3_OPERATION = /^[A-Z\d]+\.[A-Z]+\./;
/** A copy reads its source. A GET of an object's ACL or tags does not read the object. */
const S3_READ = /\.(GET\.OBJECT|COPY\.\w+_GET|\w+\.SELECT|SELECT\.\w+)$/;
const OTHER_METHOD = /^(HEAD|OPTIONS|DELETE|PROPFIND|PROPPATCH|MKCOL|LOCK|UNLOCK|TRACE|CONNECT)$/i;
const WRITE_METHOD = /^(PUT|POST|PATCH|COPY)$/i;

/** `files`, `/files` and `https://example.com/files/` are all `/files/`. */
export function tidyUrlPrefix(prefix = ''): string {
  return (pathOf(prefix) ?? `/${prefix}`).replace(/\/?$/, '/');
}

/** Every request in the log, whether or not it was for an object, since each shows that the log covers its time. */
export function readRequests(
  bytes: AsyncIterable<Buffer>,
  options: RequestOptions,
  passedOver: PassedOver,
): AsyncGenerator<Request[]> {
  const urlPrefix = tidyUrlPrefix(options.urlPrefix);
  const latest = Date.now() + DAY;

  function toEntry(time: number, [, path, method, status, sent, key, bucket, operation]: unknown[]): Request {
    if (time > latest) throw new PermanentError(`The time ${new Date(time).toJSON()} is in the future.`);
    let url = textOf(path);
    const line = url.includes(' HTTP/') ? REQUEST_LINE.exec(url) : null;
    if (line) url = line[2] as string;
    const kind = succeeded(status) ? kindOf(textOf(method ?? line?.[1]), textOf(operation)) : undefined;
    const keys = kind ? keysOf(url, path === sent, textOf(key), urlPrefix) : [];
    return { time, kind, keys, bucket: textOf(bucket) || undefined };
  }

  return readLog(bytes, options, { columns: columnsOf(options), toEntry, passedOver });
}

function columnsOf(options: RequestOptions): Column[] {
  return [
    column('time', options.timeColumn, { names: USUAL_NAMES.time, required: true }),
    column('path', options.pathColumn, { names: USUAL_NAMES.path, required: true }),
    column('method', options.methodColumn, { names: USUAL_NAMES.method, required: false }),
    column('status', options.statusColumn, { names: USUAL_NAMES.status, required: false }),
    { role: 'url', names: URL_NAMES, required: false },
    { role: 'key', names: KEY_NAMES, required: false },
    { role: 'bucket', names: ['bucket', 'api.bucket'], required: false },
    { role: 'operation', names: ['operation'], required: false },
  ];
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  return typeof value === 'number' ? `${value}` : '';
}

/** Where a log does not say, it may have. */
function succeeded(status: unknown): boolean {
  const code = Number(status);
  return !(code >= 300) || code === 304;
}

/** Where a log does not say, it may have been a read. */
function kindOf(method: string, operation: string): Request['kind'] {
  if (operation && S3_OPERATION.test(operation)) {
    if (S3_READ.test(operation)) return 'read';
    return /\.(PUT|POST|COPY)\.(OBJECT|UPLOAD)$/.test(operation) ? 'write' : undefined;
  }
  if (method === 'GET') return 'read';
  if (WRITE_METHOD.test(method)) return 'write';
  return OTHER_METHOD.test(method) ? undefined : 'read';
}

function keysOf(url: string, isAsSent: boolean, key: string, urlPrefix: string): string[] {
  const keys = key ? [key] : [];
  const path = pathOf(url);
  if (path === undefined) {
    if (!url || url === key) return keys;
    // It is either a key, or a path without its first slash.
    return [...new Set([...keys, url, ...keysOf(`/${url}`, isAsSent, '', urlPrefix)])];
  }
  const paths = [path];
  // A web server merges slashes, follows dots and serves a folder's index page. An object store does not.
  if (/\/[/.]/.test(path)) paths.push(posix.normalize(path));
  if (path.endsWith('/')) paths.push(`${paths.at(-1)}index.html`);
  if (!isAsSent && url !== path) paths.push(url);
  for (const candidate of paths) {
    if (candidate.length > urlPrefix.length && candidate.startsWith(urlPrefix))
      keys.push(candidate.slice(urlPrefix.length));
  }
  return keys;
}
