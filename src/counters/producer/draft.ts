import type { Counts } from '../batch.js';
import type { CheckedEvent } from '../event.js';
import type { Policy } from '../policy.js';
import { sliceOf } from '../slices.js';
import { Tally } from '../tally.js';
import { steadyNow } from './clock.js';

/** Until the watchlist is known, this many events are sent whole, for the workers to filter. */
const UNFILTERED_EVENTS = 10_000;
const EVENT_BYTES = 150;
/** Beyond these, the growth of a tally's tables would pause the app noticeably. */
const LARGE = { cells: 250_000, users: 60_000, columns: 15_000 };

/** Decides which events are kept whole, and how finely the rest are added up. */
export class Sorter {
  sliceSeconds: number;
  #watched: { users: Set<string>; actions: Set<string> } | 'all' | 'none' | 'unknown' = 'unknown';
  /** How many events have been kept whole. */
  kept = 0;

  constructor(sliceSeconds: number) {
    this.sliceSeconds = sliceSeconds;
  }

  follow({ sliceSeconds, users, actions, keepAll }: Policy): void {
    this.sliceSeconds = sliceSeconds;
    if (users.length + actions.length === 0) this.#watched = keepAll ? 'all' : 'none';
    else this.#watched = { users: new Set(users), actions: new Set(actions) };
  }

  keepsWhole(user: string, action: string): boolean {
    const watched = this.#watched;
    if (watched === 'none') return false;
    if (watched === 'all') return true;
    if (watched === 'unknown') return this.kept < UNFILTERED_EVENTS;
    return watched.users.has(user) || watched.actions.has(action);
  }
}

/** Events that have not been sealed into batches yet. */
export class Draft implements Counts {
  readonly tally = new Tally();
  readonly events: CheckedEvent[] = [];
  /** When its first event was added, as `steadyNow`. */
  openedAt = 0;
  /** The range of its events' times. */
  earliest = Infinity;
  latest = 0;
  #eventBytes = 0;

  /** An estimate of the memory held. */
  get bytes(): number {
    return this.tally.bytes + this.#eventBytes;
  }

  get isLarge(): boolean {
    const { cells, users, columnCount } = this.tally;
    return cells >= LARGE.cells || users.length >= LARGE.users || columnCount >= LARGE.columns;
  }

  /** Adds one to a total, if there is one. Its names were checked when it began. */
  repeat(time: number, user: string, action: string, sorter: Sorter): boolean {
    return (
      !sorter.keepsWhole(user, action) &&
      this.tally.increase(sliceOf(time, sorter.sliceSeconds), user, action, 1)
    );
  }

  /** Without `mayGrow`, returns false instead of taking more memory. */
  add(
    { time, user, action, count, detail }: CheckedEvent,
    sorter: Sorter,
    mayGrow: boolean,
    keepWhole = false,
  ): boolean {
    if (count === 0) return true;
    if (this.latest === 0) this.openedAt = steadyNow();
    if (time < this.earliest) this.earliest = time;
    if (time > this.latest) this.latest = time;
    if (!keepWhole && !sorter.keepsWhole(user, action)) {
      const slice = sliceOf(time, sorter.sliceSeconds);
      if (!mayGrow) return this.tally.increase(slice, user, action, count);
      this.tally.add(slice, user, action, count);
      return true;
    }
    if (!mayGrow) return false;
    sorter.kept++;
    // A copy, so that the usual event never escapes and V8 need not allocate it.
    this.events.push({ time, user, action, count, detail });
    this.#eventBytes += EVENT_BYTES + 2 * (user.length + action.length + (detail?.length ?? 0));
    return true;
  }
}
