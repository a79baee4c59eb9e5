import { setTimeout as sleep } from 'node:timers/promises';
import { statusOf } from '../../../storage/listing/list-page.js';

export interface PacerOptions {
  /** The most requests in flight. */
  concurrency: number;
  /** How many to begin with. */
  slots: number;
  requestsPerSecond?: number;
  signal: AbortSignal;
}

/**
 * Keeps requests to the rate limit, and finds how many the store will take at once as TCP does:
 * doubling until the first refusal, then halving at each refusal and growing slowly in between.
 */
export class Pacer {
  private window: number;
  private halvedAt: number | undefined;
  private nextStart = 0;

  constructor(private readonly options: PacerOptions) {
    this.window = Math.min(options.slots, options.concurrency);
  }

  get slots(): number {
    return Math.floor(this.window);
  }

  async send<T>(request: () => Promise<T>): Promise<T> {
    const waited = await this.waitForRate();
    const start = performance.now();
    try {
      const result = await request();
      // Requests that mostly queue for the rate limit need no company, which would only cost probes.
      if (waited > performance.now() - start) this.resize(this.window - 1);
      else this.resize(this.window + (this.halvedAt === undefined ? 1 : 1 / this.window));
      return result;
    } catch (error) {
      // Requests that were already in flight at the last refusal tell nothing new.
      if (isRefusal(error) && start > (this.halvedAt ?? -1)) {
        this.halvedAt = performance.now();
        this.resize(this.window / 2);
      }
      throw error;
    }
  }

  private resize(window: number): void {
    this.window = Math.max(1, Math.min(window, this.options.concurrency));
  }

  private async waitForRate(): Promise<number> {
    const { requestsPerSecond = Infinity, signal } = this.options;
    const now = performance.now();
    const wait = Math.max(0, this.nextStart - now);
    this.nextStart = now + wait + 1000 / requestsPerSecond;
    if (wait > 0) await sleep(wait, undefined, { signal });
    return wait;
  }
}

/** 503 SlowDown, 429, or a gateway's word that the store behind it is not keeping up. */
function isRefusal(error: unknown): boolean {
  return [429, 502, 503, 504].includes(statusOf(error));
}
