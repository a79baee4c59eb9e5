// SeaweedFS makes a page of versions by walking its folders until it has enough, and then sorting what it has.
// The walk reaches `foo.txt` after all of `foo/`. It keeps the versions of `img` in a folder `img.versions`, and
// so reaches them after `img-1` and `img.jpg`. If it stops in between, the page looks in order, but the next one
// starts past the key that the walk had not reached, and it is never listed.

import { PermanentError } from '../../../base/errors.js';
import type { Entries, EntryId } from '../../../storage/listing/entries.js';
import { compareKeys } from '../../../storage/listing/entries.js';
import type { ListedPage } from '../../../storage/listing/list-page.js';
import type { ListPage, Page, PageRequest } from '../../../storage/listing/page.js';

const LARGEST_PAGE = 1000;
const BEFORE_SLASH = Array.from({ length: 0x2e }, (_, i) => String.fromCharCode(i + 1));

/** A proxy may replace the store's name, so two of its habits count too. A mistaken yes costs only requests. */
function isSeaweedfs({ headers, namesEncoding }: ListedPage): boolean {
  if (String(headers.server).startsWith('SeaweedFS')) return true;
  return headers['accept-ranges'] === 'bytes' && !namesEncoding;
}

/** Makes the pages of ListObjectVersions end only where SeaweedFS has left nothing behind. */
export function withoutSkippedVersions(list: ListPage<ListedPage>, jobPrefix: string): ListPage {
  return async (from) => {
    const request = { ...from, prefix: jobPrefix };
    const listed = await list(request);
    if (!isSeaweedfs(listed)) return listed;
    const page = await listUnder(list, request, listed);
    return (await pageUpToJumpedFolder(list, request, page)) ?? page;
  };
}

type Request = PageRequest & { prefix: string };

/** `answer` is the store's own page for the request, if that has been fetched already. */
async function listUnder(list: ListPage, request: Request, answer?: Page): Promise<Page> {
  const listed = answer ?? (await list(request));
  await checkKeys(list, listed.entries);
  const page = await withoutStrays(list, request, listed, (key) => key.startsWith(request.prefix));
  return upToSafeEnd(list, request, page);
}

async function upToSafeEnd(list: ListPage, request: Request, page: Page): Promise<Page> {
  const last = page.entries.at(-1);
  if (!page.next || !last) return page;

  for (const stem of stemsOf(last, request)) {
    const safe = page.entries.indexFrom(stem);
    if (safe > 0) return endingWithKey(page.entries.slice(0, safe));
    const skipped =
      (await versionsOf(list, stem, request)) ??
      (last.key[stem.length] === '/' ? await pageBeforeFolder(list, stem, request) : undefined);
    if (skipped) return skipped;
  }
  return page;
}

/** The beginnings of a page's last key, shortest first, at which the walk may have left something behind. */
function* stemsOf({ key, versionId }: EntryId, request: Request): Iterable<string> {
  for (let length = Math.max(1, request.prefix.length); length < key.length; length++) {
    // The walk and byte order disagree only about the slash and the characters before it.
    const isAhead = () => compareKeys(markerOf(request), key.slice(0, length + 1)) < 0;
    if ((key[length] as string) <= '/' && isAhead()) yield key.slice(0, length);
  }
  // The version from before versioning is a plain file, which the walk reaches first and the page lists last.
  if (versionId === 'null') yield key;
}

/** The next page of one key's versions, if it has more. Their folder is all that this prefix leads to. */
async function versionsOf(list: ListPage, key: string, from: Request): Promise<Page | undefined> {
  if (compareKeys(markerOf(from), key) > 0) return undefined;
  const request = { ...from, prefix: `${key}.versions` };
  const { entries } = await withoutStrays(list, request, await list(request), (other) => other === key);
  return entries.length > 0 ? endingWithVersion(entries) : undefined;
}

/** The next page of the keys that begin with a folder's name and sort before its own, if there are any. */
async function pageBeforeFolder(list: ListPage, name: string, request: Request): Promise<Page | undefined> {
  const { entries, next } = await list({ ...request, prefix: name, delimiter: '/', maxKeys: LARGEST_PAGE });
  // A folder that holds the marker is not listed again, though it may have more keys.
  const candidates = [markerOf(request), ...entries.keys()];
  // Empty folders can fill the page.
  if (next && next.token < `${name}0`) candidates.push(...BEFORE_SLASH.map((character) => name + character));
  for (const prefix of new Set(candidates.map((key) => key.slice(0, name.length + 1)))) {
    if (!prefix.startsWith(name) || prefix === name || prefix >= `${name}/`) continue;
    const page = await listUnder(list, { ...request, prefix });
    if (page.entries.length > 0) return page.next ? page : endingWithKey(page.entries);
  }
  return undefined;
}

/** From 4.19 on, the walk begins at the marker's name, and so after `foo.txt` it jumps over the folder `foo/`. */
async function pageUpToJumpedFolder(list: ListPage, request: Request, page: Page): Promise<Page | undefined> {
  const marker = markerOf(request);
  for (let length = marker.length - 1; length >= Math.max(1, request.prefix.length); length--) {
    if ((marker[length] as string) >= '/') continue;
    const name = marker.slice(0, length);
    const place = page.entries.indexFrom(`${name}/`);
    if (place < 0 && page.next) return undefined;
    if (place >= 0 && page.entries.at(place)?.key.startsWith(`${name}/`)) continue;
    const folder = await listUnder(list, { ...request, bookmark: { token: name }, prefix: `${name}/` });
    if (folder.entries.length === 0) continue;
    const before = place < 0 ? page.entries : page.entries.slice(0, place);
    if (before.length > 0) return endingWithKey(before);
    return folder.next ? folder : endingWithKey(folder.entries);
  }
  return undefined;
}

/** A prefix is matched against the walk's own names, so `img.` also brings the key `img` and the folder `img/`. */
async function withoutStrays(
  list: ListPage,
  request: Request,
  page: Page,
  isWanted: (key: string) => boolean,
): Promise<Page> {
  const keys = page.entries.keys();
  const [first, last] = [keys.findIndex(isWanted), keys.findLastIndex(isWanted)];
  const entries = page.entries.slice(Math.max(0, first), last + 1);
  if (!page.next) return { entries };
  if (first >= 0) return endingWithVersion(entries);

  // Strays have filled the page. Those that sort first can be passed; the others need a page with more room.
  const before = page.entries.slice(0, keys.findLastIndex((key) => compareKeys(key, request.prefix) < 0) + 1);
  let again = { ...request, maxKeys: LARGEST_PAGE };
  if (request.maxKeys === LARGEST_PAGE) {
    if (before.length === 0) return { entries };
    again = { ...again, bookmark: endingWithVersion(before).next };
  }
  return withoutStrays(list, again, await list(again), isWanted);
}

/** SeaweedFS lists a control character as U+FFFD. A key that really has U+FFFD is found by its own name. */
async function checkKeys(list: ListPage, entries: Entries): Promise<void> {
  if (!entries.bytes.includes('\ufffd')) return;
  for (const key of new Set(entries.keys().filter((each) => each.includes('\ufffd')))) {
    const found = await list({ prefix: key, maxKeys: LARGEST_PAGE });
    if (found.entries.keys().some((other) => other.startsWith(key))) continue;
    throw new PermanentError(
      `SeaweedFS cannot list the versions of a key with a control character, shown here as \ufffd: ${key}. ` +
        'Remove its versions, or use --versions current.',
    );
  }
}

function markerOf({ bookmark, startAfter }: PageRequest): string {
  return bookmark?.token ?? startAfter ?? '';
}

/** A page that has all that remains of its last key, and leads on to the next key. */
function endingWithKey(entries: Entries): Page {
  return { entries, next: { token: entries.at(-1)?.key as string } };
}

function endingWithVersion(entries: Entries): Page {
  const { key, versionId } = entries.at(-1) as EntryId;
  return { entries, next: { token: key, versionId } };
}
