import { useEffect, useState } from 'preact/hooks';

export type Query = Record<string, string | number | undefined>;

/** Neither while loading; both when a refresh has failed. */
export interface Answer<T> {
  data?: T;
  error?: string;
}

const RETRY_MS = 5000;
/** An open page asks for at most this share of the server's time, however slow its queries are. */
const DUTY = 0.2;

/** The page's own query string. */
export const parameters: Record<string, string | undefined> = Object.fromEntries(
  [...new URLSearchParams(location.search)].filter(([, value]) => value !== ''),
);

export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, `${value}`);
  return search.size > 0 ? `${path}?${search}` : path;
}

export async function getJson<T>(path: string, query?: Query): Promise<T> {
  // Against `location`, which has no user name or password even if the address bar had.
  const response = await fetch(new URL(href(path, query), location.origin + location.pathname)).catch(() => {
    throw new Error('The server does not answer.');
  });
  const body = await response.json().catch(() => undefined);
  if (response.ok && body) return body;
  throw new Error(body?.error ?? `The server answered ${response.status}.`);
}

export function useApi<T>(path: string, query?: Query, refreshMs?: number): Answer<T> {
  return useLoaded(() => getJson<T>(path, query), refreshMs);
}

/** Loads once, or again and again while the page is in sight. `load` must not change. */
export function useLoaded<T>(load: () => Promise<T>, refreshMs?: number): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({});
  useEffect(() => {
    let timer: number | undefined;
    let isMounted = true;
    let lastTook = 0;
    async function refresh(): Promise<void> {
      const start = performance.now();
      let delay = refreshMs;
      try {
        setAnswer({ data: await load() });
      } catch (error) {
        setAnswer(({ data }) => ({ data, error: (error as Error).message }));
        delay ??= RETRY_MS;
      }
      if (delay === undefined || !isMounted) return;
      // One slow answer is no reason to slow down.
      const took = performance.now() - start;
      const rest = Math.min(took, lastTook) / DUTY;
      lastTook = took;
      // A hidden page gets no animation frames.
      timer = window.setTimeout(() => requestAnimationFrame(refresh), Math.max(delay, rest));
    }
    void refresh();
    return () => {
      isMounted = false;
      clearTimeout(timer);
    };
  }, []);
  return answer;
}
