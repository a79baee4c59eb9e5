// A general XML parser, the SDK's included, would take more processor time than all the rest of a job. This
// reads only what listings are made of: elements, text and entities.

import { decodeXML } from 'entities/decode';
import { ENTRY_WIDTH, IS_DELETE_MARKER, SLOTS } from './entries.js';

const [LESS, GREATER, SLASH, SPACE, AMPERSAND, QUOTE] = [0x3c, 0x3e, 0x2f, 0x20, 0x26, 0x22];
const ENTRY = -1;
const DELETE_MARKER = -2;

/** Tags are known by a hash of their names, which needs no string. */
const TAGS = new Map(
  Object.entries({
    ...SLOTS,
    Contents: ENTRY,
    Version: ENTRY,
    DeleteMarker: DELETE_MARKER,
    CommonPrefixes: ENTRY,
    Prefix: SLOTS.Key,
  }).map(([name, tag]) => [Buffer.from(name).reduce(hashStep, 0), tag]),
);
const QUOTE_ENTITIES = ['&quot;', '&#34;'].map((quote) => Buffer.from(quote));

function hashStep(hash: number, byte: number): number {
  return (Math.imul(hash, 131) + byte) & 0x3fffffff;
}

/**
 * Finds the entries' values, laid out as Entries has them, and the text of the elements outside entries.
 * Entities are decoded in place.
 */
export function scanListing(xml: Buffer): { spans: Int32Array; header: Map<string, string> } {
  const header = new Map<string, string>();
  const { length } = xml;
  const view = new DataView(xml.buffer, xml.byteOffset, length);
  let spans = new Int32Array(1000 * ENTRY_WIDTH);
  let entry = -ENTRY_WIDTH;
  let inEntry = false;

  for (let at = xml.indexOf(LESS); at >= 0 && at < length; ) {
    const closing = xml[++at] === SLASH;
    const name = closing ? ++at : at;
    let hash = 0;
    for (let byte = xml[at] as number; byte > SPACE && byte !== GREATER; byte = xml[++at] as number) {
      hash = hashStep(hash, byte);
    }
    const nameEnd = at;
    while (at < length && xml[at] !== GREATER) at++;
    const start = ++at;
    let hasEntity = false;
    for (at = nextMarkup(view, at, length); xml[at] === AMPERSAND; at = nextMarkup(view, at + 1, length)) {
      hasEntity = true;
    }

    const tag = TAGS.get(hash);
    if (tag === ENTRY || tag === DELETE_MARKER) {
      inEntry = !closing;
      if (closing) continue;
      entry += ENTRY_WIDTH;
      if (entry === spans.length) spans = doubled(spans);
      spans[entry + IS_DELETE_MARKER] = Number(tag === DELETE_MARKER);
    } else if (closing || xml[start - 2] === SLASH) continue;
    else if (!inEntry) {
      header.set(xml.toString('latin1', name, nameEnd), decodeXML(xml.toString('utf8', start, at)));
    } else if (tag !== undefined) {
      const margin = hasEntity ? decodeOuterQuotes(xml, start, at) : 0;
      const from = start + margin;
      const to = at - margin;
      spans[entry + tag] = from;
      spans[entry + tag + 1] = hasEntity ? decodeEntities(xml, nextMarkup(view, from, to), to) : to;
      // The value's closing tag has nothing to tell.
      if (xml[at + 1] === SLASH && xml[at + 3 + nameEnd - name] === LESS) at += 3 + nameEnd - name;
    }
  }
  return { spans: spans.subarray(0, entry + ENTRY_WIDTH), header };
}

/** The next `<` or `&`, or else `end`. Four bytes at a time, which scans a page of long keys in 60% of the time. */
function nextMarkup(view: DataView, at: number, end: number): number {
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    // Either character becomes a zero byte, the first of which borrows into its own top bit.
    const less = word ^ 0x3c3c3c3c;
    const ampersand = word ^ 0x26262626;
    const found = (((less - 0x01010101) & ~less) | ((ampersand - 0x01010101) & ~ampersand)) & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  while (at < end && view.getUint8(at) !== LESS && view.getUint8(at) !== AMPERSAND) at++;
  return at;
}

function doubled(spans: Int32Array): Int32Array<ArrayBuffer> {
  const larger = new Int32Array(2 * spans.length);
  larger.set(spans);
  return larger;
}

/**
 * Every ETag stands between two entities, which would be slow to decode as others are. This overwrites their
 * inner ends with quotes, and returns by how much the text has shrunk at each side.
 */
function decodeOuterQuotes(xml: Buffer, start: number, end: number): number {
  for (const quote of QUOTE_ENTITIES) {
    const { length } = quote;
    let i = 0;
    while (i < length && xml[start + i] === quote[i] && xml[end - length + i] === quote[i]) i++;
    if (i < length || end - start < 2 * length) continue;
    xml[start + length - 1] = QUOTE;
    xml[end - length] = QUOTE;
    return length - 1;
  }
  return 0;
}

/** Decodes from the first entity on, and returns the text's new end. No character is longer than its entity. */
function decodeEntities(xml: Buffer, at: number, end: number): number {
  if (at === end) return end;
  const text = decodeXML(xml.toString('utf8', at, end));
  return at + xml.fill(SPACE, at, end).write(text, at, end - at);
}
