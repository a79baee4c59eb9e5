import { isUtf8 } from 'node:buffer';
import { PermanentError } from '../../base/errors.js';
import { ENTRY_WIDTH, Entries, SLOTS } from './entries.js';
import { MARKER_NOTE } from './minio.js';
import type { Bookmark, Page, PageRequest } from './page.js';
import { scanListing } from './scan-xml.js';
import { decodeText, decodeUrl, mayBeEncoded, nearestReading } from './url-encoding.js';

export const NO_VERSIONS = 'The store cannot list versions. Use --versions current.';

/** A page whose keys are still as the store spelled them. */
export interface RawPage {
  entries: Entries;
  /** The elements outside the entries, by name. */
  header: Map<string, string>;
  allVersions: boolean;
}

/** Takes the body of a successful ListObjectsV2 or ListObjectVersions, and overwrites parts of it. */
export function scanPage(xml: Buffer, allVersions: boolean): RawPage {
  const root = /<\/(\w+)>\s*$/.exec(xml.subarray(-200).toString())?.[1];
  if (root === 'ListBucketResult' && allVersions) throw new PermanentError(NO_VERSIONS);
  if (!/^List\w+Result$/.test(root ?? '')) {
    throw new Error('The answer was not a whole S3 listing; check the endpoint');
  }
  const { spans, header } = scanListing(xml);
  return { entries: new Entries(xml, spans), header, allVersions };
}

/** Decodes the keys in place, and finds where the page that answered `request` leads. */
export function readPage(
  raw: RawPage,
  request: PageRequest = {},
  isEncoded = raw.header.get('EncodingType') === 'url',
): Page {
  const encoded = isEncoded && mayBeEncoded(raw.entries.bytes);
  decodeKeys(raw.entries, encoded);
  const entries = raw.allVersions ? interleave(raw.entries) : raw.entries;
  return { entries, next: nextBookmark({ ...raw, entries }, request, encoded) };
}

function decodeKeys(entries: Entries, encoded: boolean): void {
  const { bytes: xml, spans } = entries;
  for (let key = SLOTS.Key; key < spans.length; key += ENTRY_WIDTH) {
    const start = spans[key] as number;
    const end = spans[key + 1] as number;
    if (start === end) throw new PermanentError('The store listed an object with no key that can be read.');
    if (encoded) spans[key + 1] = decodeUrl(xml, start, end);
  }
  const broken = isUtf8(xml) ? -1 : entries.findIndex((i) => Boolean(entries.at(i)?.key.includes('\ufffd')));
  if (broken >= 0) {
    throw new PermanentError(
      `The store listed a key that is not UTF-8: ${entries.at(broken)?.key}. Rename that object.`,
    );
  }
}

/**
 * Some stores put a page's versions first and its delete markers last. Merging the two lists restores the
 * order without hiding any disorder within either.
 */
function interleave(entries: Entries): Entries {
  const ofOtherKind = (index: number): boolean => entries.isDeleteMarker(index) !== entries.isDeleteMarker(0);
  const middle = entries.findIndex(ofOtherKind);
  if (middle < 0 || entries.findIndex((index) => index > middle && !ofOtherKind(index)) >= 0) return entries;
  const order: number[] = [];
  for (let left = 0, right = middle; order.length < entries.length; ) {
    const takeLeft = right === entries.length || (left < middle && entries.compare(left, right) <= 0);
    order.push(takeLeft ? left++ : right++);
  }
  return entries.pick(order);
}

/**
 * A continuation token can only be trusted. A key marker can be checked, and is followed only if it names the
 * page's last key. Otherwise the listing goes on from that entry, so that no marker can make it skip.
 */
function nextBookmark(
  { entries, header, allVersions }: RawPage,
  request: PageRequest,
  encoded: boolean,
): Bookmark | undefined {
  if (header.get('IsTruncated')?.trim() === 'false') return undefined;
  const marker = header.get(allVersions ? 'NextKeyMarker' : 'NextContinuationToken');
  if (!marker) {
    throw new PermanentError(
      'The store neither ended its listing nor said where it goes on. It must support ' +
        `${allVersions ? 'ListObjectVersions' : 'ListObjectsV2'}.`,
    );
  }
  if (!allVersions) return { token: marker };

  const versionId = header.get('NextVersionIdMarker') || undefined;
  // With a delimiter, the last entry is the last folder, whichever keys come after it.
  const last = request.delimiter ? undefined : entries.at(-1);
  if (!last) {
    const before = request.bookmark?.token ?? request.startAfter ?? request.prefix ?? '';
    return { token: encoded ? nearestReading(marker, before) : marker, versionId };
  }
  const token = [marker, decodeText(marker)].find((reading) => reading.replace(MARKER_NOTE, '') === last.key);
  return token ? { token, versionId } : { token: last.key, versionId: last.versionId || undefined };
}
