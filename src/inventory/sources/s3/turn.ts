import { PermanentError } from '../../../base/errors.js';
import type { Entries } from '../../../storage/listing/entries.js';
import type { ListPage, Page, PageRequest } from '../../../storage/listing/page.js';
import { checkJoin } from './check-join.js';
import { advance, continuesInOrder, DisorderError, type Range, withoutRepeats } from './ranges.js';
import type { Splitter } from './splitter.js';

export interface Turn {
  list: ListPage;
  /** Takes a page's share of the report. The request's slot stays taken until it resolves. */
  emit(entries: Entries): Promise<void>;
  allVersions: boolean;
  /** Follow the store's listing as it comes, with no splits and no demands on its order. */
  serial: boolean;
  splitter: Splitter;
  /** How many requests may be in flight just now. */
  slots(): number;
  isOver(): boolean;
}

/**
 * Lists ranges side by side until they are finished or the turn is over, and returns them with those split
 * off. A slot with no range to follow probes for one. If this throws, requests may still be in flight.
 */
export async function listTurn(open: Range[], turn: Turn): Promise<Range[]> {
  const ranges = [...open];
  /** Unfinished ranges with no request in flight. */
  const waiting = [...open];
  const tasks = new Set<Promise<void>>();
  const { splitter } = turn;
  const repeatsEarlierPage = repeatDetector();
  let { serial } = turn;

  function fillSlots(): void {
    while (tasks.size < turn.slots()) {
      const task = nextTask();
      if (!task) return;
      tasks.add(task);
      // A task that fails stays in the set, to be found by the loop below.
      task.then(
        () => tasks.delete(task),
        () => {},
      );
    }
  }

  function nextTask(): Promise<void> | undefined {
    const range = waiting.shift();
    if (range) return follow(range);
    const probe = serial ? undefined : splitter.nextProbe();
    return probe === undefined ? undefined : split(probe);
  }

  async function follow(range: Range): Promise<void> {
    const request = { bookmark: range.cursor?.bookmark };
    const page = withoutRepeats(range, await turn.list(request));
    const stuck = page.next && JSON.stringify(page.next) === JSON.stringify(request.bookmark);
    if (stuck || (serial && repeatsEarlierPage(page))) {
      throw new PermanentError(
        "The store's own listing goes back over keys that it has listed, so no exact report can be made from it.",
      );
    }
    await take(range, request, page);
  }

  async function split(startAfter: string): Promise<void> {
    const request = { startAfter };
    // A store may refuse a made-up key. If the trouble is real, the ranges' own requests will meet it.
    const page = await turn.list({ ...request, once: true }).catch(() => undefined);
    const range = serial ? undefined : splitter.settle(startAfter, page);
    if (!range || !page) return;
    ranges.push(range);
    await take(range, request, page);
  }

  async function take(range: Range, request: PageRequest, page: Page): Promise<void> {
    if (!serial && !continuesInOrder(range, page, turn.allVersions)) {
      // If all that is listed so far is one unbroken stretch from the start, nothing is lost yet.
      const unbroken = range.end === null && ranges.every((other) => other === range || other.finished);
      if (!unbroken) throw new DisorderError();
      serial = true;
    }
    const entries = advance(range, page, serial);
    splitter.observe(range, page, entries);
    if (range.finished && range.end !== null) await checkJoin(turn.list, request, page, range.end);
    if (entries.length > 0) await turn.emit(entries);
    if (!range.finished) waiting.push(range);
  }

  fillSlots();
  while (tasks.size > 0) {
    await Promise.race(tasks);
    if (!turn.isOver()) fillSlots();
  }
  return ranges;
}

/** Where order proves nothing, a listing that has gone back is known by its meeting the end of a page again. */
function repeatDetector(): (page: Page) => boolean {
  const pageEnds = new Set<string>();
  return ({ entries }) => {
    const identify = (index: number): string => JSON.stringify(entries.at(index));
    const repeats = entries.findIndex((index) => pageEnds.has(identify(index))) >= 0;
    if (entries.length > 0) pageEnds.add(identify(-1));
    return repeats;
  };
}
