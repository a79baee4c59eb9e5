import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { UsageError } from '../base/errors.js';
import type { Prefixed, S3Options } from './s3-options.js';
import type { Location } from './storage.js';

/** Reads `s3://bucket/prefix` or a directory. Two spellings of one place give the same result. */
export function parseLocation(text: string, s3: S3Options = {}): Location {
  const scheme = /^([a-z][a-z\d+.-]+):\//i.exec(text)?.[1]?.toLowerCase();
  if (!text.trim()) throw new UsageError('A location is empty. Give s3://bucket/prefix or a directory.');
  if (!scheme) return { url: resolve(expandHome(text)) };
  if (text.startsWith('file:///')) return { url: resolve(fileURLToPath(text)) };
  if (scheme !== 's3')
    throw new UsageError(`Files cannot be kept at a ${scheme}: URL. Give s3://bucket/prefix or a directory.`);
  const { bucket, prefix } = splitS3Url(text);
  return { url: `s3://${bucket}/${prefix}`.slice(0, -1), ...s3OptionsOf(s3) };
}

/** The names alone, for commands that would start more slowly if they loaded the schema. */
export const S3_OPTIONS = [
  'endpoint',
  'profile',
  'region',
  'addressing',
  'unsigned',
  'requesterPays',
] as const;

/** The S3 options that are set among flags or settings. With the prefix `to`, `endpoint` is `toEndpoint`. */
export function s3OptionsOf(values: S3Options): S3Options;
export function s3OptionsOf<P extends string>(values: NoInfer<Prefixed<P>>, prefix: P): S3Options;
export function s3OptionsOf(values: Record<string, unknown>, prefix = ''): S3Options {
  const given = S3_OPTIONS.map((name) => [name, values[prefixedName(prefix, name)]]);
  const options: S3Options = Object.fromEntries(given.filter(([, value]) => value));
  return options.endpoint ? { ...options, endpoint: parseEndpoint(options.endpoint) } : options;
}

/** Puts a prefix before the name of each S3 option, or of its schema. */
export function prefixed<P extends string, T extends object>(prefix: P, options: T): Prefixed<P, T> {
  const entries = Object.entries(options).map(([name, value]) => [prefixedName(prefix, name), value]);
  return Object.fromEntries(entries);
}

export function prefixedName(prefix: string, name: string): string {
  return prefix ? prefix + name.charAt(0).toUpperCase() + name.slice(1) : name;
}

/** No shell has seen a path in a file, or one after `--to=`. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=$|\/)/, homedir);
}

export function isS3(location: Location): boolean {
  return location.url.startsWith('s3://');
}

/** The prefix is empty or ends in a slash. As in the AWS CLI, it is taken literally, not URL-decoded. */
export function splitS3Url(url: string): { bucket: string; prefix: string } {
  const [, bucket, path = ''] = /^s3:\/\/(\w[\w.:-]*)(?:\/+(.*))?$/is.exec(url) ?? [];
  if (!bucket || url.match(/^s3:\/\/[^/]*:[^@]*@/i))
    throw new UsageError('An S3 location is written s3://bucket/prefix, with no credentials in it.');
  const prefix = path === '' ? '' : path.replace(/\/*$/, '/');
  checkKey(prefix);
  return { bucket, prefix };
}

export function parseEndpoint(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw new UsageError('An S3 endpoint is an http:// or https:// URL, such as https://s3.example.com.');
  if (url.username || url.password || url.search || url.hash)
    throw new UsageError(
      'An S3 endpoint cannot hold credentials or a query. Use a profile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
    );
  return url.href.replace(/\/+$/, '');
}

/** Keys come from users and from manifests, and must not lead out of their storage. */
export function checkKey(key: string): void {
  if (/^\/|\0|(^|\/)\.\.?(\/|$)/.test(key))
    throw new UsageError(
      `The key ${JSON.stringify(key)} is not allowed: it begins with a slash, or has a NUL or a "." or ".." part.`,
    );
}
