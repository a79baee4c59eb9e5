import { deliverBeforeExit } from './exit.js';
import { createReporter } from './problems.js';
import { createProducer } from './producer.js';
import type { Counter, CounterOptions } from './producer-types.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';
import { loadTemporalConfig, type TemporalConfig } from './temporal.js';
import { createTemporalTransport } from './temporal-transport.js';

export type { EventOptions, Name } from '../counters/event.js';
export type { Watchlist, WatchlistChange } from '../counters/policy.js';
export type { CountRow, CountsQuery, EventsQuery, Forgotten, WatchedEvent } from '../counters/query/types.js';
export { CounterError } from './problems.js';
export type { CounterStats, TimeLimit } from './producer-types.js';

export interface ClientOptions extends CounterOptions, ReportingOptions {
  /** Laid over what the TEMPORAL_* variables say. The rest is as for Temporal's own `Connection`. */
  temporal?: TemporalConfig['connectionOptions'] & { namespace?: string };
}

export interface StocktakeClient<Action extends string = string> extends Counter<Action>, Reporting<Action> {}

/** Returns at once, and connects in the background. `Action` may be a union of the app's action names. */
export function createClient<Action extends string = string>(
  options?: ClientOptions,
): StocktakeClient<Action>;
export function createClient(options: ClientOptions = {}): StocktakeClient {
  const configured = loadTemporalConfig();
  const { namespace = configured.namespace, ...connection } = options.temporal ?? {};
  const temporal = { namespace, connectionOptions: { ...configured.connectionOptions, ...connection } };
  const transport = createTemporalTransport(temporal);
  const sliceSeconds = Math.floor(Number(process.env.STOCKTAKE_SLICE_SECONDS));
  const producer = createProducer(transport, options, sliceSeconds > 0 ? sliceSeconds : undefined);
  const forgetExit = deliverBeforeExit(producer, createReporter(options.onError), transport.interrupt);

  let opening: Promise<Reporting & { close(): Promise<void> }> | undefined;
  function reporting(): Promise<Reporting> {
    opening ??= import('./reporting.js')
      .then(({ openReporting }) => openReporting(options, temporal))
      .catch((error) => {
        opening = undefined;
        throw error;
      });
    return opening;
  }

  return {
    log: producer.log,
    flush: producer.flush,
    stats: producer.stats,
    counts: async (query) => (await reporting()).counts(query),
    events: async (query) => (await reporting()).events(query),
    forget: async (user) => (await reporting()).forget(user),
    watchlist: {
      add: async (change) => (await reporting()).watchlist.add(change),
      remove: async (change) => (await reporting()).watchlist.remove(change),
      list: async () => (await reporting()).watchlist.list(),
    },
    async close(limit) {
      try {
        await producer.close(limit);
      } finally {
        forgetExit();
        const opened = opening;
        opening = undefined;
        await Promise.allSettled([transport.close(), opened?.then(({ close }) => close())]);
      }
    },
  };
}
