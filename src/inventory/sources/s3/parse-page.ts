import { isUtf8 } from 'node:buffer';
import { PermanentError } from '../../../base/errors.js';
import { ENTRY_WIDTH, Entries, SLOTS } from './entries.js';
import type { Bookmark, Page } from './page.js';
import { scanListing } from './scan-xml.js';

const [PERCENT, PLUS, SPACE] = [0x25, 0x2b, 0x20];
/** The value of each byte as a hexadecimal digit; so low for other bytes that any sum with it is negative. */
const HEX = Int16Array.from({ length: 256 }, (_, byte) => {
  const digit = Number.parseInt(String.fromCharCode(byte), 16);
  return Number.isNaN(digit) ? -256 : digit;
});

/** Reads the body of a successful ListObjectsV2 or ListObjectVersions, and overwrites parts of it. */
export function parsePage(xml: Buffer, allVersions: boolean): Page {
  checkDocument(xml, allVersions);
  const { spans, header } = scanListing(xml);
  // Some stores ignore the request to encode. Those that honour it may say so after the entries.
  const encoded = header.get('EncodingType') === 'url' && (xml.includes(PERCENT) || xml.includes(PLUS));
  for (let key = SLOTS.Key; key < spans.length; key += ENTRY_WIDTH) {
    const start = spans[key] as number;
    const end = spans[key + 1] as number;
    if (start === end) throw new PermanentError('The store listed an object with no key that can be read.');
    if (encoded) spans[key + 1] = decodeUrl(xml, start, end);
  }
  const entries = new Entries(xml, spans);
  const broken = isUtf8(xml) ? -1 : entries.findIndex((i) => Boolean(entries.at(i)?.key.includes('\ufffd')));
  if (broken >= 0) {
    throw new PermanentError(
      `The store listed a key that is not UTF-8: ${entries.at(broken)?.key}. Rename that object.`,
    );
  }
  return {
    entries: allVersions ? interleave(entries) : entries,
    next: nextBookmark(header, allVersions, encoded),
  };
}

function checkDocument(xml: Buffer, allVersions: boolean): void {
  const root = /<\/(\w+)>\s*$/.exec(xml.subarray(-200).toString())?.[1];
  if (root === 'ListBucketResult' && allVersions) {
    throw new PermanentError('The store cannot list versions. Use --versions current.');
  }
  if (!/^List\w+Result$/.test(root ?? '')) {
    throw new Error('The answer was not a whole S3 listing; check the endpoint');
  }
}

/** Decodes in place, `+` as a space, and returns the new end. What is left over is blanked. */
function decodeUrl(bytes: Buffer, start: number, end: number): number {
  let to = start;
  for (let from = start; from < end; from++) {
    let byte = bytes[from] as number;
    if (byte === PLUS) byte = SPACE;
    else if (byte === PERCENT && from + 2 < end) {
      const value =
        16 * (HEX[bytes[from + 1] as number] as number) + (HEX[bytes[from + 2] as number] as number);
      if (value >= 0) {
        byte = value;
        from += 2;
      }
    }
    bytes[to++] = byte;
  }
  for (let at = to; at < end; at++) bytes[at] = SPACE;
  return to;
}

/**
 * Some stores put a page's versions first and its delete markers last. Merging the two lists restores the
 * order without hiding any disorder within either.
 */
function interleave(entries: Entries): Entries {
  const ofOtherKind = (index: number): boolean => entries.isDeleteMarker(index) !== entries.isDeleteMarker(0);
  const middle = entries.findIndex(ofOtherKind);
  if (middle < 0 || entries.findIndex((index) => index > middle && !ofOtherKind(index)) >= 0) return entries;
  const spans = new Int32Array(entries.spans.length);
  for (let left = 0, right = middle, at = 0; at < spans.length; at += ENTRY_WIDTH) {
    const takeLeft = right === entries.length || (left < middle && entries.compare(left, right) <= 0);
    const index = takeLeft ? left++ : right++;
    spans.set(entries.slice(index, index + 1).spans, at);
  }
  return new Entries(entries.bytes, spans);
}

function nextBookmark(
  header: Map<string, string>,
  allVersions: boolean,
  encoded: boolean,
): Bookmark | undefined {
  if (header.get('IsTruncated')?.trim() === 'false') return undefined;
  const text = Buffer.from(header.get(allVersions ? 'NextKeyMarker' : 'NextContinuationToken') ?? '');
  const token = text.toString(
    'utf8',
    0,
    allVersions && encoded ? decodeUrl(text, 0, text.length) : undefined,
  );
  if (token) return { token, versionId: header.get('NextVersionIdMarker') || undefined };
  throw new PermanentError(
    'The store neither ended its listing nor said where it goes on. It must support ' +
      `${allVersions ? 'ListObjectVersions' : 'ListObjectsV2'}.`,
  );
}
