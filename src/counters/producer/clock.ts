// Events are counted by the server's clock, since an app's may be wrong by any amount.
import { MAX_FUTURE_MS, placeTime } from '../event.js';
import type { Transport } from './transport.js';

/** Gives the time at which to count an event, or undefined to refuse it. */
export type Correction = (time: number) => number | undefined;

/** Some events that took their time from the clock. */
export interface Stamp {
  /** What the clock knew before they were logged. */
  offset: number;
  origin: number | undefined;
  /** When they were logged, as `steadyNow`. */
  from: number;
  to: number;
  /** The range of the times that they were given. */
  earliest: number;
  latest: number;
}

/** Clocks that differ by less are taken to agree. */
const TOLERANCE_MS = 1000;
const RECHECK_MS = 10 * 60_000;

/** Milliseconds on a clock that nobody sets. */
export function steadyNow(): number {
  return globalThis.performance?.now() ?? Date.now();
}

export class ServerClock {
  /** What to add to `Date.now()`. */
  offset = 0;
  /** What to add to `steadyNow()`, as of the last comparison. */
  origin: number | undefined;
  isKnown: boolean;
  readonly #read: Transport['readClock'];
  #last = { local: 0, steady: -Infinity };
  #comparing: Promise<void> | undefined;

  /** Without `read`, this machine's clock is the server's. */
  constructor(read: Transport['readClock']) {
    this.#read = read;
    this.isKnown = !read;
  }

  /** Asks the server, unless it was asked lately and this machine's clock has not been set since. */
  check(): Promise<void> | undefined {
    const elapsed = steadyNow() - this.#last.steady;
    const isFresh = elapsed < RECHECK_MS && Math.abs(Date.now() - this.#last.local - elapsed) < TOLERANCE_MS;
    if (isFresh || !this.#read) return undefined;
    this.#comparing ??= this.#compare().finally(() => {
      this.#comparing = undefined;
    });
    return this.#comparing;
  }

  /** For events that took their time from this clock. Undefined if it was right. */
  correctStamped(stamp: Stamp): Correction | undefined {
    const shift = this.offset - stamp.offset;
    const origin = Math.round(Date.now() + this.offset - steadyNow());
    // The steady clock stands still while the machine sleeps, so events from before that are older than it says.
    const firstOrigin = shift === 0 ? Math.min(stamp.origin ?? origin, origin) : origin;
    // The bounds put right the events on the other side of a moment when the clock was set, even if it was set back.
    const [earliest, latest] = [firstOrigin + Math.floor(stamp.from), origin + Math.floor(stamp.to)];
    const isWithin = stamp.earliest > earliest - TOLERANCE_MS && stamp.latest < latest + TOLERANCE_MS;
    if (shift === 0 && (isWithin || this.origin === undefined)) return undefined;
    return (time) => Math.min(Math.max(time + shift, earliest), latest);
  }

  /** For events whose time the app gave. Undefined if none of them, up to `latest`, is in the future. */
  correctGiven(latest: number): Correction | undefined {
    const local = Date.now();
    const now = local + this.offset;
    return latest <= now + MAX_FUTURE_MS ? undefined : (time) => placeTime(time, now, local);
  }

  async #compare(): Promise<void> {
    const asked = steadyNow();
    const server = await this.#read?.();
    if (server === undefined) return;
    this.#last = { local: Date.now(), steady: steadyNow() };
    // The server read its clock at some moment of the round trip, so the true offset is this, give or take half.
    const half = (this.#last.steady - asked) / 2;
    const measured = Math.round(server + half - this.#last.local);
    const fits = (offset: number): boolean => Math.abs(offset - measured) <= half + TOLERANCE_MS;
    this.offset = [0, this.offset].find(fits) ?? measured;
    this.origin = Math.round(this.#last.local + this.offset - this.#last.steady);
    this.isKnown = true;
  }
}
