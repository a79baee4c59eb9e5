import { compareKeys } from './key-order.js';
import type { ListPage, Page, PageRequest } from './page.js';
import { DisorderError } from './ranges.js';

/**
 * Checks that a range's last page, fetched by `request`, leads into the range that begins at `end`.
 *
 * Normally the page holds that very key, which proves that the two are one unbroken listing. If not, either
 * the key has been deleted or the store lists it somewhere else. After a deletion, paging up to the key's
 * place and starting at that place find the same next key, unless that one is changing too.
 */
export async function checkSeam(
  list: ListPage,
  request: PageRequest,
  page: Page,
  end: string,
): Promise<void> {
  if (page.entries.some(({ key }) => key === end)) return;
  const startingThere = () => firstKeyFrom(list, { startAfter: end, maxKeys: 2 }, end, 'after');
  const before = await startingThere();
  const paging = await firstKeyFrom(list, request, end, 'at');
  if (paging !== end && paging !== before && before === (await startingThere())) throw new DisorderError();
}

async function firstKeyFrom(
  list: ListPage,
  request: PageRequest,
  end: string,
  side: 'at' | 'after',
): Promise<string | undefined> {
  for (let page = await list(request); ; page = await list({ bookmark: page.next })) {
    const found = page.entries.find(({ key }) => (side === 'at' ? compareKeys(key, end) >= 0 : key !== end));
    if (found || !page.next) return found?.key;
  }
}
