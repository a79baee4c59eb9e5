import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../src/base/errors.js';

/** Far longer than anything takes once the faults have stopped, even on a busy machine. */
export const PATIENCE_MS = 300_000;

/** Tries `work` until it succeeds: whatever it needs may be down just now. */
export async function persist<T>(work: () => Promise<T>, limitMs = PATIENCE_MS, pauseMs = 500): Promise<T> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (Date.now() > deadline) throw new Error(`${messageOf(error)} (after ${limitMs / 1000} s)`);
      await sleep(pauseMs);
    }
  }
}

/** Runs `work` again and again. The function that this returns lets the current turn end, and stops. */
export function repeat(pauseMs: number, work: () => unknown) {
  let stopped = false;
  const running = (async () => {
    while (!stopped) {
      await work();
      await sleep(pauseMs);
    }
  })();
  return () => {
    stopped = true;
    return running;
  };
}
