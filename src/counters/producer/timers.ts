/** A longer delay would overflow, and fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Lets a process end while the timer is pending. Outside Node.js a timer is a number, and holds nothing. */
export function inBackground<Timer>(timer: Timer): Timer {
  (timer as { unref?(): void }).unref?.();
  return timer;
}

/** Whether `work` was done within the limit. Until then the process stays alive. */
export function isDoneWithin(limitMs: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), Math.min(limitMs, LONGEST_TIMER_MS));
    void work.then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}
