import { useLayoutEffect, useState } from 'preact/hooks';
import { absolute, href, type Query } from './address.js';

export type Get = <T>(path: string, query?: Query) => Promise<T>;

interface Outcome<T> {
  /** Absent until the first answer. After a refresh has failed, it is what the last good one gave. */
  data?: T;
  /** When the data was asked for. */
  time?: number;
  /** The server could not read the latest counts. */
  isPartial?: boolean;
  error?: string;
  /** A request has been waiting for long. */
  isLate?: boolean;
  /** The server has said that it is reading a report. */
  isReading?: boolean;
}

export interface Answer<T> extends Outcome<T> {
  retry(): void;
}

const RETRY_MS = 5000;
const LATE_MS = 6000;
/** Longer than the server waits for any service, so that its own account of a failure comes first. */
const GIVE_UP_MS = 60_000;
/** An open page asks for at most this share of the server's time, however slow its queries are. */
const DUTY = 0.2;

export function useApi<T>(path: string, query?: Query, refreshMs?: number): Answer<T> {
  return useLoaded(href(path, query), (get) => get<T>(path, query), refreshMs);
}

/** Loads once for each `key`, or again and again while the page is in sight. A failure is always tried again. */
export function useLoaded<T>(key: string, load: (get: Get) => Promise<T>, refreshMs?: number): Answer<T> {
  const [outcome, setOutcome] = useState<Outcome<T> & { key?: string }>({});
  const [attempt, setAttempt] = useState(0);
  // An ordinary effect would wait for a frame before it asks.
  useLayoutEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    let lastTook = 0;
    const update = (change: Outcome<T>): void =>
      setOutcome((last) => (stop.signal.aborted ? last : { ...(last.key === key && last), ...change, key }));

    async function refresh(): Promise<void> {
      const time = Date.now();
      const late = setTimeout(() => update({ isLate: true }), LATE_MS);
      const result = await tryLoading(load, stop.signal, () => {
        clearTimeout(late);
        update({ isReading: true });
      });
      clearTimeout(late);
      update({
        ...result,
        ...(!result.error && { time, error: undefined }),
        isLate: false,
        isReading: false,
      });
      const delay = result.error ? RETRY_MS : refreshMs;
      if (delay === undefined || stop.signal.aborted) return;
      // One slow answer is no reason to slow down.
      const took = Date.now() - time;
      const rest = result.error ? 0 : Math.min(took, lastTook) / DUTY;
      lastTook = took;
      // A hidden page gets no animation frames.
      timer = window.setTimeout(() => requestAnimationFrame(refresh), Math.max(delay, rest));
    }
    void refresh();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, attempt]);
  return { ...(outcome.key === key && outcome), retry: () => setAttempt(attempt + 1) };
}

async function tryLoading<T>(
  load: (get: Get) => Promise<T>,
  stop: AbortSignal,
  onReading: () => void,
): Promise<Outcome<T>> {
  let isPartial = false;
  async function get<Body>(path: string, query?: Query): Promise<Body> {
    const signal = AbortSignal.any([stop, AbortSignal.timeout(GIVE_UP_MS)]);
    const response = await fetch(absolute(href(path, query)), { signal }).catch(() => {
      throw new Error('The server does not answer.');
    });
    // The server keeps each request waiting for a while, so this is no busy loop.
    if (response.status === 202) {
      onReading();
      return get(path, query);
    }
    isPartial ||= response.headers.has('Stocktake-Partial');
    const body = await response.json().catch(() => undefined);
    if (response.ok && body) return body;
    throw new Error(body?.error ?? `The server answered ${response.status}.`);
  }
  try {
    return { data: await load(get), isPartial };
  } catch (error) {
    return { error: (error as Error).message };
  }
}
