import type { Entries } from '../../../storage/listing/entries.js';
import type { ListPage, Page, PageRequest } from '../../../storage/listing/page.js';
import { DisorderError } from './ranges.js';

/**
 * Checks that a range's last page, fetched by `request`, leads into the range that begins at `end`.
 *
 * Normally the page holds that very key, which proves that the two are one unbroken listing. If not, either
 * the key has been deleted or the store lists it somewhere else. After a deletion, paging up to the key's
 * place and starting at that place find the same next key, unless that one is changing too.
 */
export async function checkJoin(
  list: ListPage,
  request: PageRequest,
  page: Page,
  end: string,
): Promise<void> {
  if (page.entries.indexOf(end) >= 0) return;
  const startingThere = () =>
    firstKey(list, { startAfter: end, maxKeys: 2 }, (entries) =>
      entries.findIndex((i) => entries.at(i)?.key !== end),
    );
  const before = await startingThere();
  const paging = await firstKey(list, request, (entries) => entries.indexFrom(end));
  if (paging !== end && paging !== before && before === (await startingThere())) throw new DisorderError();
}

/** Pages on until `find` gives the index of an entry. */
async function firstKey(
  list: ListPage,
  request: PageRequest,
  find: (entries: Entries) => number,
): Promise<string | undefined> {
  for (let page = await list(request); ; page = await list({ bookmark: page.next })) {
    const index = find(page.entries);
    if (index >= 0) return page.entries.at(index)?.key;
    if (!page.next) return undefined;
  }
}
