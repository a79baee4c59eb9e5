import { vi } from 'vitest';

/** Only a failing test waits this long, so it can be far beyond what a busy machine needs. */
export const PATIENCE_MS = 300_000;

/** Repeats `check` until it passes. One that asks Temporal should pause longer, since each call costs it dearly. */
export function eventually<T>(check: () => T | Promise<T>, interval = 250) {
  return vi.waitFor(check, { timeout: PATIENCE_MS, interval });
}
