import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import type { Policy } from '../policy.js';
import { inBackground } from './timers.js';
import type { Transport } from './transport.js';

export interface HttpTransport extends Transport {
  /** The JSON at a path of the server, asked for with the read token. */
  read(path: string): Promise<{ answer: unknown; headers: Headers }>;
  /** Ends the requests that are under way, so that they do not keep the process alive. */
  interrupt(): void;
}

/** Longer than the server waits for Temporal or for a query. */
const LIMIT_MS = 30_000;
const POLICY_LIMIT_MS = 5000;

/** Sends batches to `stocktake serve`. They keep their identity, so one that is sent again counts once. */
export function createHttpTransport(base: URL, tokens: { events?: string; read?: string }): HttpTransport {
  const requests = new Set<AbortController>();

  async function request(
    path: string,
    token: string | undefined,
    limitMs: number,
    body?: string,
  ): Promise<{ status: number; headers: Headers; text: string }> {
    const controller = new AbortController();
    const giveUp = (): void => controller.abort(new Error(`no answer within ${limitMs / 1000} seconds`));
    const timer = inBackground(setTimeout(giveUp, limitMs));
    requests.add(controller);
    try {
      const { signal } = controller;
      const method = body ? 'POST' : 'GET';
      const response = await fetch(new URL(path, base), {
        method,
        headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
        body,
        signal,
        redirect: 'manual',
      });
      return { status: response.status, headers: response.headers, text: await response.text() };
    } catch (error) {
      throw new Error(`${base}: ${messageOf((error as Error).cause ?? error)}`);
    } finally {
      clearTimeout(timer);
      requests.delete(controller);
    }
  }

  function describe(status: number, text: string): string {
    const reason = parseAnswer<{ error?: unknown }>(text)?.error;
    return `${base} answered ${status}. ${typeof reason === 'string' ? reason.slice(0, 500) : 'Is that "stocktake serve"?'}`;
  }

  return {
    async send(batches) {
      const items = batches.map(
        ({ producer, sequence, body }) => `{"producer":"${producer}","sequence":${sequence},"body":${body}}`,
      );
      const { status, text } = await request('v1/batches', tokens.events, LIMIT_MS, `[${items}]`);
      // Any other success is some other server's, such as a proxy's sign-in page.
      if (status === 204) return;
      const problem = describe(status, text);
      // Only these say that the batches themselves are at fault. A wrong token or route may yet be put right.
      throw status === 400 || status === 413 ? new PermanentError(problem) : new Error(problem);
    },
    async fetchPolicy() {
      const { text } = await request('v1/policy', tokens.events, POLICY_LIMIT_MS);
      return parseAnswer<{ policy?: Policy }>(text)?.policy;
    },
    async readClock() {
      const { status, text } = await request('v1/policy', tokens.events, LIMIT_MS);
      if (status >= 500 || [401, 403, 429].includes(status)) throw new Error(describe(status, text));
      return parseAnswer<{ now?: number }>(text)?.now;
    },
    async read(path) {
      const { status, headers, text } = await request(path, tokens.read, LIMIT_MS);
      const answer = status === 200 && parseAnswer(text);
      if (answer) return { answer, headers };
      throw new (status === 400 ? UsageError : Error)(describe(status, text));
    },
    interrupt() {
      for (const controller of requests) controller.abort();
    },
  };
}

/** Undefined if it is not JSON, as from a proxy. */
function parseAnswer<Answer>(text: string): Answer | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
