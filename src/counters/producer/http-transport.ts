import { messageOf, PermanentError } from '../../base/errors.js';
import type { Policy } from '../policy.js';
import { inBackground } from './timers.js';
import type { Transport } from './transport.js';

export interface HttpTransport extends Transport {
  /** Ends the requests that are under way, so that they do not keep the process alive. */
  interrupt(): void;
}

/** Longer than the server waits for Temporal. */
const SEND_LIMIT_MS = 30_000;
const POLICY_LIMIT_MS = 5000;

/** Sends batches to `stocktake serve`. They keep their identity, so one that is sent again counts once. */
export function createHttpTransport(base: URL, token: string | undefined): HttpTransport {
  const headers = new Headers({ 'content-type': 'application/json' });
  if (token) headers.set('authorization', `Bearer ${token}`);
  const requests = new Set<AbortController>();

  async function request(
    path: string,
    limitMs: number,
    body?: string,
  ): Promise<{ status: number; text: string }> {
    const controller = new AbortController();
    const timer = inBackground(setTimeout(() => controller.abort(), limitMs));
    requests.add(controller);
    try {
      const { signal } = controller;
      const method = body ? 'POST' : 'GET';
      const response = await fetch(new URL(path, base), {
        method,
        headers,
        body,
        signal,
        redirect: 'manual',
      });
      return { status: response.status, text: await response.text() };
    } catch (error) {
      throw new Error(`${base}: ${messageOf((error as Error).cause ?? error)}`);
    } finally {
      clearTimeout(timer);
      requests.delete(controller);
    }
  }

  return {
    async send(batches) {
      const items = batches.map(
        ({ producer, sequence, body }) => `{"producer":"${producer}","sequence":${sequence},"body":${body}}`,
      );
      const { status, text } = await request('v1/batches', SEND_LIMIT_MS, `[${items}]`);
      // Any other success is some other server's, such as a proxy's sign-in page.
      if (status === 204) return;
      const problem = `${base} answered ${status}. ${reasonIn(text)}`;
      // Only these say that the batches themselves are at fault. A wrong token or route may yet be put right.
      throw status === 400 || status === 413 ? new PermanentError(problem) : new Error(problem);
    },
    async fetchPolicy() {
      const { text } = await request('v1/policy', POLICY_LIMIT_MS);
      return (JSON.parse(text) as { policy?: Policy }).policy;
    },
    interrupt() {
      for (const controller of requests) controller.abort();
    },
  };
}

function reasonIn(text: string): string {
  try {
    return JSON.parse(text).error.slice(0, 500);
  } catch {
    return 'Is that "stocktake serve"?';
  }
}
