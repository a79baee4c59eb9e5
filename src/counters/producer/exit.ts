import { CounterError, type ErrorCallback } from './problems.js';
import type { Counter } from './types.js';

/** How long a script that has ended waits for its last events to be delivered. */
const EXIT_TIMEOUT_MS = 10_000;

interface Watch {
  counter: Counter;
  report: ErrorCallback;
  giveUp(): void;
  /** How many had been logged when the process last tried to end. */
  loggedAtLastTry: number;
}

const watches = new Set<Watch>();

/** Makes a script that simply ends deliver first, and one that cannot say so. Returns a function that undoes it. */
export function deliverBeforeExit(counter: Counter, report: ErrorCallback, giveUp: () => void): () => void {
  const watch = { counter, report, giveUp, loggedAtLastTry: 0 };
  if (watches.size === 0) process.on('beforeExit', flushAll).on('exit', reportLosses);
  watches.add(watch);
  return () => {
    watches.delete(watch);
    if (watches.size === 0) process.off('beforeExit', flushAll).off('exit', reportLosses);
  };
}

function flushAll(): void {
  for (const watch of watches) {
    const { logged } = watch.counter.stats();
    if (logged === watch.loggedAtLastTry) continue;
    watch.loggedAtLastTry = logged;
    watch.counter.flush({ timeoutMs: EXIT_TIMEOUT_MS }).catch(watch.giveUp);
  }
}

function reportLosses(): void {
  for (const { counter, report } of watches) {
    const { pending } = counter.stats();
    if (pending > 0)
      report(
        new CounterError(
          'dropped',
          pending,
          `The process ended before ${pending} of its events were delivered.`,
        ),
      );
  }
}
