// stocktake/client/http. It imports no package and no module of Node.js, so it runs wherever there is fetch.
import { UsageError } from '../base/errors.js';
import { deliverBeforeExit } from '../counters/producer/exit.js';
import { createHttpTransport } from '../counters/producer/http-transport.js';
import { createReporter } from '../counters/producer/problems.js';
import { createProducer } from '../counters/producer/producer.js';
import type { Counter, CounterOptions } from '../counters/producer/types.js';

export type { EventOptions, Name } from '../counters/event.js';
export { CounterError } from '../counters/producer/problems.js';
export type { Counter, CounterStats, TimeLimit } from '../counters/producer/types.js';

export interface HttpClientOptions extends CounterOptions {
  /** Where `stocktake serve` is. By default, STOCKTAKE_URL, or else http://127.0.0.1:8080. */
  url?: string | URL;
  /** By default, STOCKTAKE_EVENTS_TOKEN. */
  token?: string;
}

/** Returns at once. In a serverless function, await `flush()` before the answer is sent. */
export function createClient<Action extends string = string>(
  options: HttpClientOptions = {},
): Counter<Action> {
  const node: Partial<NodeJS.Process> = globalThis.process ?? {};
  const url = options.url ?? (node.env?.STOCKTAKE_URL || 'http://127.0.0.1:8080');
  const token = (options.token ?? node.env?.STOCKTAKE_EVENTS_TOKEN)?.trim();
  if (token && !/^[!-~]+$/.test(token))
    throw new UsageError('A token has only printable ASCII, and no spaces.');
  const transport = createHttpTransport(baseOf(`${url}`), token);
  const { log, flush, stats, close } = createProducer(transport, options);
  const counter: Counter = {
    log,
    flush,
    stats,
    close: (limit) =>
      close(limit).finally(() => {
        forgetExit?.();
        transport.interrupt();
      }),
  };
  const forgetExit =
    node.on && deliverBeforeExit(counter, createReporter(options.onError), transport.interrupt);
  return counter;
}

function baseOf(url: string): URL {
  if (!/^https?:\/\/[^@/?#]+(\/[^?#]*)?$/i.test(url))
    throw new UsageError(
      'The URL of the server is written like https://stocktake.example.com, with no password.',
    );
  return new URL(url.endsWith('/') ? url : `${url}/`);
}
