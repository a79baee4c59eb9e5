import { messageOf } from '../../base/errors.js';
import { CounterError, type ErrorCallback } from './problems.js';

/** What has become of a producer's events, and who has yet to hear of those that were lost. */
export class Accounts {
  readonly totals = { logged: 0, delivered: 0, dropped: 0, invalid: 0 };
  /** Of the dropped: how many had been sealed, onError has heard of, and a flush has rejected for. */
  readonly #drops = { sealed: 0, reported: 0, flushed: 0, reason: '' };
  readonly #report: ErrorCallback;

  constructor(report: ErrorCallback) {
    this.#report = report;
  }

  get pending(): number {
    return this.totals.logged - this.totals.delivered - this.totals.dropped;
  }

  drop(events: number, reason: string): void {
    this.totals.dropped += events;
    this.#drops.reason = reason;
  }

  refuse(reason: string): void {
    this.totals.invalid++;
    this.#report(new CounterError('invalid', 1, `An event was not counted. ${reason}`));
  }

  /** Books the events that a batch holds when its delivery ends. Never rejects. */
  async follow(delivered: Promise<void>, batch: { events: number }): Promise<void> {
    try {
      await delivered;
      this.totals.delivered += batch.events;
    } catch (error) {
      this.#drops.sealed += batch.events;
      this.drop(batch.events, messageOf(error));
    }
  }

  reportDrops(): void {
    const events = this.totals.dropped - this.#drops.reported;
    this.#drops.reported = this.totals.dropped;
    if (events > 0) this.#report(this.#droppedError(events));
  }

  /** Gives the function that ends the flush, and throws if it covers losses that no earlier one has answered for. */
  beginFlush(): () => void {
    const drops = this.#drops;
    const answeredFor = drops.flushed;
    // What log() drops from here on is for the next flush to answer for.
    const unsealed = this.totals.dropped - drops.sealed;
    return () => {
      const covered = unsealed + drops.sealed;
      drops.flushed = Math.max(drops.flushed, covered);
      if (covered > answeredFor) throw this.#droppedError(covered - answeredFor);
    };
  }

  #droppedError(events: number): CounterError {
    return new CounterError(
      'dropped',
      events,
      `Dropped ${events} of the events logged. ${this.#drops.reason}`,
    );
  }
}
