// stocktake/client/http. It imports no package and no module of Node.js, so it runs wherever there is fetch.
import { UsageError } from '../base/errors.js';
import { toTimestamp } from '../base/timestamps.js';
import { deliverBeforeExit } from '../counters/producer/exit.js';
import { createHttpTransport } from '../counters/producer/http-transport.js';
import { createReporter } from '../counters/producer/problems.js';
import { createProducer } from '../counters/producer/producer.js';
import type { Counter, CounterOptions } from '../counters/producer/types.js';
import { type Answer, type CountRow, type CountsQuery, markPartial } from '../counters/query/types.js';

export type { EventOptions, Name } from '../counters/event.js';
export { CounterError } from '../counters/producer/problems.js';
export type { Counter, CounterStats, TimeLimit } from '../counters/producer/types.js';
export type { CountRow, CountsQuery } from '../counters/query/types.js';

export interface HttpClientOptions extends CounterOptions {
  /** Where `stocktake serve` is. By default, STOCKTAKE_URL, or else http://127.0.0.1:8080. */
  url?: string | URL;
  /** By default, STOCKTAKE_EVENTS_TOKEN. */
  token?: string;
  /** For `counts()`. By default, STOCKTAKE_READ_TOKEN, or else `token`. */
  readToken?: string;
}

export interface HttpClient<Action extends string = string> extends Counter<Action> {
  /** Totals, distinct users, top N and time series. */
  counts(query?: CountsQuery<Action>): Promise<Answer<CountRow<Action>>>;
}

/** Returns at once. In a serverless function, await `flush()` before the answer is sent. */
export function createClient<Action extends string = string>(
  options: HttpClientOptions = {},
): HttpClient<Action> {
  const node: Partial<NodeJS.Process> = globalThis.process ?? {};
  const url = options.url ?? (node.env?.STOCKTAKE_URL || 'http://127.0.0.1:8080');
  const events = checkToken(options.token ?? node.env?.STOCKTAKE_EVENTS_TOKEN);
  const read = checkToken(options.readToken ?? node.env?.STOCKTAKE_READ_TOKEN) ?? events;
  const transport = createHttpTransport(baseOf(`${url}`), { events, read });
  const { log, flush, stats, close } = createProducer(transport, options);
  const counter: HttpClient<Action> = {
    log,
    flush,
    stats,
    async counts(query = {}) {
      const { answer, headers } = await transport.read(`v1/counts?${parametersOf(query)}`);
      const rows = answer as CountRow<Action>[];
      return headers.has('stocktake-partial') ? markPartial(rows) : rows;
    },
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

function checkToken(token: string | undefined): string | undefined {
  if (!/^[!-~]*$/.test(token?.trim() ?? ''))
    throw new UsageError('A token has only printable ASCII, and no spaces.');
  return token?.trim() || undefined;
}

function parametersOf({ since, until, by = [], ...rest }: CountsQuery): URLSearchParams {
  const spell = (time: CountsQuery['since']): unknown =>
    (time != null &&
      typeof time !== 'string' &&
      new Date(toTimestamp(time, rest.tz) ?? Number.NaN).toJSON()) ||
    time;
  const values = { ...rest, since: spell(since), until: spell(until), by: `${by}` || undefined };
  return new URLSearchParams(
    Object.entries(values).flatMap(([name, value]): [string, string][] =>
      value == null ? [] : [[name, `${value}`]],
    ),
  );
}

function baseOf(url: string): URL {
  if (!/^https?:\/\/[^@/?#]+(\/[^?#]*)?$/i.test(url))
    throw new UsageError(
      'The URL of the server is written like https://stocktake.example.com, with no password.',
    );
  return new URL(url.endsWith('/') ? url : `${url}/`);
}
