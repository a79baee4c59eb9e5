// The access logs of web servers and of S3. Each is a pattern for a line, and a table of the columns that it gives.
import { PermanentError } from '../base/errors.js';
import {
  type Column,
  describeMissing,
  missingFrom,
  NO_REQUEST,
  positionOf,
  type RowReader,
} from './format.js';
import { pathOf, percentDecoded } from './urls.js';

/** The groups of a line's pattern. They are numbered, since named ones halve the speed. */
type Groups = (string | undefined)[];

export interface AccessLog {
  name: string;
  pattern: RegExp;
  isRequest(line: Groups): boolean;
  columns: Record<string, (line: Groups) => string | undefined>;
}

const ESCAPED = String.raw`[^"\\]*(?:\\.[^"\\]*)*`;
const CONTROLS: Record<string, string> = { b: '\b', n: '\n', r: '\r', t: '\t', v: '\v' };
/** Longer ones are refused by nginx and Apache, and sent only by scanners. */
const MAX_URL_LENGTH = 8192;

/** The common and combined formats of nginx and Apache. Whatever follows their fields is ignored. */
const WEB: AccessLog = {
  name: "a web server's access log",
  pattern: new RegExp(
    // 1 the virtual host, if any; 2 the address, or the first of a proxy's list; identd's answer; 3 the user
    String.raw`^(?:(\S+) )??([^\s,]+)(?:, ?[^\s,]+)* (?:-|\S+(?= \S+ \[)) (.*?) ` +
      // 4 the time; 5 the method and 6 the URL, unless the request is something else
      String.raw`\[([^[\]]+)\] "(?:([A-Z][A-Z_-]*) +((?:/|[Hh][Tt][Tt][Pp][Ss]?://)${ESCAPED})|${ESCAPED})" ` +
      // 7 the status; 8 the bytes; 9 the referer; 10 the user agent
      String.raw`(\d{3}|-) (\S+)(?: "(${ESCAPED})" "(${ESCAPED})")?`,
    's',
  ),
  isRequest: (line) => line[6] !== undefined && line[6].length <= MAX_URL_LENGTH,
  columns: {
    time: (line) => line[4],
    // With a 401 the name is only what the client tried. Apache writes an empty one as "".
    user: (line) => (line[7] !== '401' && line[3] !== '""' && unescaped(given(line[3]))) || line[2],
    action: webPath,
    host: (line) => line[1],
    address: (line) => line[2],
    method: (line) => line[5],
    path: webPath,
    url: webUrl,
    status: (line) => line[7],
    bytes: (line) => given(line[8]) ?? '0',
    referer: (line) => unescaped(line[9]),
    agent: (line) => unescaped(line[10]),
  },
};

/** S3 escapes no quotes, and adds fields at the end from time to time. */
const S3: AccessLog = {
  name: 'an S3 server access log',
  pattern: new RegExp(
    // The owner; 1 the bucket; 2 the time; 3 the address; 4 the requester; the request's id; 5 the operation; 6 the key
    String.raw`^\S+ (\S+) \[([^[\]]+)\] (\S+) (\S+) \S+ ([A-Z\d]+\.\S+) (\S+) ` +
      // 7 the request; 8 the status; the error; 9 the bytes; the object's size and two durations; 10 the referer; 11 the user agent
      String.raw`(?:"(.*?)"|-) (\d{3}|-) \S+ (\S+)(?: \S+ \S+ \S+ "?([^" ]*)"? "([^"]*)")?`,
    's',
  ),
  // Those that begin with S3 are the work of lifecycle rules.
  isRequest: (line) => !line[5]?.startsWith('S3.'),
  columns: {
    time: (line) => line[2],
    user: (line) => (line[4] !== 'Anonymous' && given(line[4])) || line[3],
    action: (line) => s3Key(line) ?? line[5],
    bucket: (line) => line[1],
    address: (line) => line[3],
    operation: (line) => line[5],
    method: (line) => line[5]?.split('.')[1],
    key: s3Key,
    status: (line) => line[8],
    bytes: (line) => given(line[9]) ?? '0',
    referer: (line) => line[10],
    agent: (line) => line[11],
  },
};

export function findAccessLog(lines: string[]): AccessLog | undefined {
  return [S3, WEB].find(({ pattern }) => lines.some((line) => pattern.test(line)));
}

export function accessLogReader(log: AccessLog, columns: Column[]): RowReader {
  const names = Object.keys(log.columns);
  const missing = missingFrom(names, columns);
  if (missing.length > 0) throw new PermanentError(describeMissing(missing, names));
  const readers = columns.map((column) => Object.values(log.columns)[positionOf(column, names)]);
  return ({ text, start, end }) => {
    const line = text.slice(start, end);
    const groups = log.pattern.exec(line);
    if (groups) return log.isRequest(groups) ? readers.map((read) => read?.(groups)) : NO_REQUEST;
    // A last line that has no line break is still being written.
    if (end === text.length || line.trim() === '') return undefined;
    throw new PermanentError(`This is not a line of ${log.name}, as others in the file are.`);
  };
}

function given(field: string | undefined): string | undefined {
  return field === '-' ? undefined : field;
}

function webUrl(line: Groups): string | undefined {
  const target = line[6] as string;
  const protocol = target.lastIndexOf(' HTTP/');
  return unescaped(protocol < 0 ? target : target.slice(0, protocol).trimEnd());
}

function webPath(line: Groups): string | undefined {
  return pathOf(webUrl(line) as string);
}

/** Both servers write awkward bytes as `\xHH`. Apache also writes `\"`, `\\` and C's escapes for white space. */
function unescaped(field: string | undefined): string | undefined {
  if (!field?.includes('\\')) return field;
  return field.replace(/(?:\\x[\da-f]{2})+|\\(.)/gi, (bytes, letter?: string) =>
    letter ? (CONTROLS[letter] ?? letter) : percentDecoded(bytes.replace(/\\x/gi, '%')),
  );
}

/**
 * AWS takes the key as the request spelled it, percent-encoded, and encodes it again. Keys that were in no URL are
 * encoded once, as are all keys in some other stores' logs. The request beside the key shows which it is.
 */
function s3Key(line: Groups): string | undefined {
  const [, , , , , operation = '', field = '', request = ''] = line;
  if (field === '-' && operation !== 'REST.GET.OBJECT') return undefined;
  const once = percentDecoded(field);
  if (!/[%+]/.test(once) || operation.startsWith('BATCH.')) return once;
  const isKey = pathOf(plusAsSpace(request.split(' ')[1] ?? ''))?.endsWith(once);
  return isKey ? once : percentDecoded(plusAsSpace(once));
}

function plusAsSpace(url: string): string {
  return url.replaceAll('+', ' ');
}
