// SeaweedFS makes a page of versions by walking its folders until it has enough, and then sorting what it has.
// The walk reaches `foo.txt` after all of `foo/`, and `img` after `img-1`. If it stops in between, the page
// looks in order, but the next one starts past the key that the walk had not reached, and it is never listed.

import type { Entries } from './entries.js';
import { compareKeys } from './key-order.js';
import type { ListPage, Page, PageRequest } from './page.js';

/** Makes the pages of ListObjectVersions end only where SeaweedFS has left nothing behind. */
export function withoutSkippedVersions(list: ListPage, jobPrefix: string): ListPage {
  async function listUnder(prefix: string, request: PageRequest): Promise<Page> {
    const page = await list({ ...request, prefix });
    const last = page.entries.at(-1)?.key;
    if (!page.next || last === undefined || !page.server?.startsWith('SeaweedFS')) return page;

    // The walk and byte order disagree only about the slash and the characters before it.
    for (let length = Math.max(1, prefix.length); length < last.length; length++) {
      const character = last[length] as string;
      if (character > '/' || compareKeys(markerOf(request), last.slice(0, length + 1)) >= 0) continue;
      const stem = last.slice(0, length);
      const safe = page.entries.indexFrom(stem);
      if (safe > 0) return endingWithKey(page.entries.slice(0, safe));
      const skipped = character === '/' && (await pageBeforeFolder(stem, request));
      if (skipped) return skipped;
    }
    return page;
  }

  /** The next page of the keys that begin with a folder's name and sort before its own, if there are any. */
  async function pageBeforeFolder(name: string, request: PageRequest): Promise<Page | undefined> {
    const { entries } = await list({ ...request, prefix: name, delimiter: '/', maxKeys: 1000 });
    const keys = Array.from({ length: entries.length }, (_, i) => entries.at(i)?.key as string);
    if (keys[0] === name) {
      const own = entries.slice(0, keys.lastIndexOf(name) + 1);
      return { entries: own, next: { token: name, versionId: own.at(-1)?.versionId } };
    }
    // A folder that holds the marker is not listed again, though it may have more keys.
    const prefixes = [markerOf(request), ...keys].map((key) => key.slice(0, name.length + 1));
    for (const prefix of new Set(prefixes)) {
      if (!prefix.startsWith(name) || prefix === name || prefix >= `${name}/`) continue;
      const page = await listUnder(prefix, request);
      if (page.entries.length > 0) return page.next ? page : endingWithKey(page.entries);
    }
    return undefined;
  }

  return (request) => listUnder(jobPrefix, request);
}

function markerOf({ bookmark, startAfter }: PageRequest): string {
  return bookmark?.token ?? startAfter ?? '';
}

/** A page that has all that remains of its last key, and leads on to the next key. */
function endingWithKey(entries: Entries): Page {
  return { entries, next: { token: entries.at(-1)?.key as string } };
}
