// Questions about reports may take minutes and much memory. Each is worked out once, in its turn, and its answer kept.
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { HttpError } from '../http/http-error.js';

/** How many questions of each kind are worked on at once. A quick one never waits behind a long one of another kind. */
const QUEUES = { lookUp: 2, index: 1, scan: 1 };
const MAX_WAITING = 16;
const KEEP_MS = 600_000;
/** Callers ask again every few seconds for as long as they wait. */
const ABANDONED_MS = 15_000;
const PATIENCE_MS = 3000;

export interface Question<T> {
  /** All that the answer depends on. */
  key: unknown[];
  queue: keyof typeof QUEUES;
  work(signal: AbortSignal): Promise<T>;
  /** Whether to give up once nobody asks any more. */
  canAbandon?: boolean;
  keepMs?: number;
}

export interface AnswerCache {
  /** Undefined if the answer takes a while. The work goes on, and a later call finds its result. */
  ask<T>(question: Question<T>): Promise<T | undefined>;
  close(): void;
}

interface Entry {
  answer: Promise<unknown>;
  abandoning?: NodeJS.Timeout;
}

export function createAnswerCache(patienceMs = PATIENCE_MS): AnswerCache {
  const entries = new LRUCache<string, Entry>({ max: 1000 });
  const queues = new Map(Object.entries(QUEUES).map(([name, size]) => [name, pLimit(size)]));
  const closing = new AbortController();

  function start<T>(key: string, { queue, work, canAbandon, keepMs = KEEP_MS }: Question<T>): Entry {
    const inTurn = queues.get(queue) as ReturnType<typeof pLimit>;
    if (inTurn.pendingCount >= MAX_WAITING)
      throw new HttpError(429, 'Other reports are being read. Try again.');
    const abandoned = new AbortController();
    function abandon(): void {
      abandoned.abort();
      entries.delete(key);
    }
    function keep(): void {
      clearTimeout(entry.abandoning);
      entry.abandoning = undefined;
      if (!abandoned.signal.aborted) entries.set(key, entry, { ttl: keepMs });
    }
    const entry: Entry = {
      answer: inTurn(() => work(AbortSignal.any([closing.signal, abandoned.signal]))).finally(keep),
      abandoning: canAbandon ? setTimeout(abandon, ABANDONED_MS).unref() : undefined,
    };
    entries.set(key, entry);
    return entry;
  }

  return {
    async ask<T>(question: Question<T>) {
      const key = JSON.stringify(question.key);
      const entry = entries.get(key) ?? start(key, question);
      entry.abandoning?.refresh();
      let timer: NodeJS.Timeout | undefined;
      const slow = new Promise<undefined>((resolve) => {
        timer = setTimeout(() => resolve(undefined), patienceMs);
      });
      try {
        return await Promise.race([entry.answer as Promise<T>, slow]);
      } catch (error) {
        // A failure is kept only until somebody has heard of it.
        entries.delete(key);
        throw error;
      } finally {
        clearTimeout(timer);
      }
    },
    close: () => closing.abort(),
  };
}
