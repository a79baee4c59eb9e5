import type { EventOptions, Name } from '../event.js';
import type { ErrorCallback } from './problems.js';

export interface CounterOptions {
  /** Hears of invalid and dropped events, and of outages. By default, one line on standard error. */
  onError?: ErrorCallback;
  /** How often totals are sent without a flush. By default, 3 seconds. */
  flushIntervalMs?: number;
  /** The memory that undelivered events may take, after which new ones are dropped. By default, 256 MiB. */
  maxBufferBytes?: number;
}

export interface TimeLimit {
  /** By default, 30 seconds. */
  timeoutMs?: number;
}

/** Since the client was made. An event with a count of 3 is three, and logged = delivered + dropped + pending. */
export interface CounterStats {
  logged: number;
  delivered: number;
  dropped: number;
  pending: number;
  /** Calls of `log()` that were refused. They are in none of the other numbers. */
  invalid: number;
  /** An estimate of the memory that pending events take. */
  bufferedBytes: number;
}

export interface Counter<Action extends string = string> {
  /** Counts an action. It never blocks and never throws. A string in third place is the detail. */
  log(user: Name, action: Action, detailOrOptions?: string | EventOptions): void;
  /**
   * Resolves when all logged so far is durable. Rejects if the time runs out, though the client keeps trying, or
   * if events were dropped that no earlier flush has rejected for.
   */
  flush(limit?: TimeLimit): Promise<void>;
  /** Flushes, and then lets go of everything, even if the flush fails. */
  close(limit?: TimeLimit): Promise<void>;
  stats(): CounterStats;
}
