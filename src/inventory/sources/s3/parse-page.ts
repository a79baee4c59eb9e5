// The SDK's parser costs several times what this one does, and would be most of a listing's processor time.
// It also parts versions from delete markers, which loses the order in which the store listed them.

import { decodeXML } from 'entities/decode';
import { PermanentError } from '../../../errors.js';
import { compareKeys } from './key-order.js';
import type { Bookmark, Entry, Page } from './page.js';

/** An element that holds only text, or else the tag that opens or closes an entry. */
const TOKEN = /<(\/?)(Contents|Version|DeleteMarker)(?:\s[^>]*)?>|<(\w+)(?:\s[^>]*)?>([^<]*)<\/\3\s*>/g;
const QUOTED = /^(?:"|&quot;|&#34;)(.*)(?:"|&quot;|&#34;)$/;

/** Reads the body of a successful ListObjectsV2 or ListObjectVersions. */
export function parsePage(xml: string, allVersions: boolean): Page {
  checkDocument(xml, allVersions);
  const entries: Entry[] = [];
  const header = new Map<string, string>();
  let entry: Entry | undefined;
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(xml); token; token = TOKEN.exec(xml)) {
    const name = token[3];
    if (name === undefined) {
      entry = token[1] ? undefined : emptyEntry(token[2] === 'DeleteMarker');
      if (entry) entries.push(entry);
    } else if (entry) setValue(entry, name, token[4] as string);
    else header.set(name, textOf(token[4] as string));
  }

  // Some stores ignore the request to encode. Those that honour it may say so after the entries.
  const decode = header.get('EncodingType') === 'url' ? decodeKey : (key: string) => key;
  for (const each of entries) {
    if (!each.key) throw new PermanentError('The store listed an object with no key that can be read.');
    each.key = decode(each.key);
  }
  return {
    entries: allVersions ? interleave(entries) : entries,
    next: nextBookmark(header, allVersions, decode),
  };
}

function checkDocument(xml: string, allVersions: boolean): void {
  const root = /<\/(\w+)>\s*$/.exec(xml.slice(-200))?.[1];
  if (root === 'ListBucketResult' && allVersions) {
    throw new PermanentError('The store cannot list versions. Use --versions current.');
  }
  if (!/^List\w+Result$/.test(root ?? '')) {
    throw new Error('The answer to a list request was not a whole S3 listing. Check the endpoint.');
  }
}

/** All entries have the same shape, which keeps the code that reads them fast. */
function emptyEntry(isDeleteMarker: boolean): Entry {
  return {
    key: '',
    isDeleteMarker,
    versionId: undefined,
    isLatest: undefined,
    size: undefined,
    lastModified: undefined,
    eTag: undefined,
    storageClass: undefined,
    checksumAlgorithm: undefined,
    owner: undefined,
  };
}

function setValue(entry: Entry, name: string, raw: string): void {
  if (name === 'Key') entry.key = textOf(raw);
  else if (name === 'LastModified') entry.lastModified = raw;
  else if (name === 'ETag') entry.eTag = textOf(QUOTED.exec(raw)?.[1] ?? raw);
  else if (name === 'Size') entry.size = raw;
  else if (name === 'StorageClass') entry.storageClass = textOf(raw);
  else if (name === 'VersionId') entry.versionId = textOf(raw);
  else if (name === 'IsLatest') entry.isLatest = raw;
  else if (name === 'ChecksumAlgorithm') entry.checksumAlgorithm = textOf(raw);
  else if (name === 'ID') entry.owner = textOf(raw);
}

function textOf(raw: string): string {
  return raw.includes('&') ? decodeXML(raw) : raw;
}

function decodeKey(encoded: string): string {
  if (!/[%+]/.test(encoded)) return encoded;
  try {
    return decodeURIComponent(encoded.replaceAll('+', ' '));
  } catch {
    throw new PermanentError(`The store listed a key that is not UTF-8: ${encoded}. Rename that object.`);
  }
}

/**
 * Some stores put a page's versions first and its delete markers last. Merging the two lists restores the
 * order without hiding any disorder within either.
 */
function interleave(entries: Entry[]): Entry[] {
  const versions = entries.filter((entry) => !entry.isDeleteMarker);
  const markers = entries.filter((entry) => entry.isDeleteMarker);
  const changes = entries.filter(
    (entry, i) => i > 0 && entry.isDeleteMarker !== entries[i - 1]?.isDeleteMarker,
  );
  if (changes.length !== 1) return entries;
  const merged: Entry[] = [];
  while (versions[0] && markers[0]) {
    const earlier = compareKeys(versions[0].key, markers[0].key) <= 0 ? versions : markers;
    merged.push(earlier.shift() as Entry);
  }
  return [...merged, ...versions, ...markers];
}

function nextBookmark(
  header: Map<string, string>,
  allVersions: boolean,
  decode: (key: string) => string,
): Bookmark | undefined {
  if (header.get('IsTruncated')?.trim() === 'false') return undefined;
  const token = allVersions ? decode(header.get('NextKeyMarker') ?? '') : header.get('NextContinuationToken');
  if (token) return { token, versionId: header.get('NextVersionIdMarker') || undefined };
  throw new PermanentError(
    'The store neither ended its listing nor said where it goes on. It must support ' +
      `${allVersions ? 'ListObjectVersions' : 'ListObjectsV2'}.`,
  );
}
