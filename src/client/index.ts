import { onDemand } from '../base/on-demand.js';
import { deliverBeforeExit } from '../counters/producer/exit.js';
import { createReporter } from '../counters/producer/problems.js';
import { createProducer } from '../counters/producer/producer.js';
import type { Counter, CounterOptions } from '../counters/producer/types.js';
import { loadTemporalConfig, type TemporalConfig } from '../temporal/config.js';
import { createTemporalTransport } from '../temporal/transport.js';
import type { Inventory } from './inventory-types.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';

export type { EventOptions, Name } from '../counters/event.js';
export type { Watchlist, WatchlistChange } from '../counters/policy.js';
export { CounterError } from '../counters/producer/problems.js';
export type { CounterStats, TimeLimit } from '../counters/producer/types.js';
export type { CountRow, CountsQuery, EventsQuery, Forgotten, WatchedEvent } from '../counters/query/types.js';
export type { Configuration } from '../inventory/job/configuration.js';
export type { JobState, JobSummary, UsageQuery, UsageRecord } from '../inventory/job/summary.js';
export type { ConfigurationStatus, JobDetails, JobsQuery } from '../temporal/job-types.js';

export interface ClientOptions extends CounterOptions, ReportingOptions {
  /** Laid over what the TEMPORAL_* variables say: `address`, `namespace`, `tls`, `apiKey` and `metadata`. */
  temporal?: TemporalConfig['connectionOptions'] & { namespace?: string };
}

export interface StocktakeClient<Action extends string = string>
  extends Counter<Action>,
    Reporting<Action>,
    Inventory {}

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

  const { get: reporting, close: closeReporting } = onDemand(
    async () => (await import('./reporting.js')).openReporting(options, temporal),
    (opened) => opened.close(),
  );
  const { get: inventory, close: closeInventory } = onDemand(
    async () => (await import('./inventory.js')).openInventory(options.databaseUrl, temporal),
    (opened) => opened.close(),
  );

  return {
    log: producer.log,
    flush: producer.flush,
    stats: producer.stats,
    counts: async (query) => (await reporting()).counts(query),
    events: async (query) => (await reporting()).events(query),
    forget: async (user) => (await reporting()).forget(user),
    watchlist: {
      // What this client logs next is already subject to the change.
      add: async (change) => (await reporting()).watchlist.add(change).finally(producer.refreshPolicy),
      remove: async (change) => (await reporting()).watchlist.remove(change).finally(producer.refreshPolicy),
      list: async () => (await reporting()).watchlist.list(),
    },
    jobs: {
      list: async (query) => (await inventory()).jobs.list(query),
      show: async (job) => (await inventory()).jobs.show(job),
      pause: async (job) => (await inventory()).jobs.pause(job),
      resume: async (job) => (await inventory()).jobs.resume(job),
      throttle: async (job, limit) => (await inventory()).jobs.throttle(job, limit),
      cancel: async (job) => (await inventory()).jobs.cancel(job),
      usage: async (query) => (await inventory()).jobs.usage(query),
    },
    configurations: {
      put: async (bucket, configuration) => (await inventory()).configurations.put(bucket, configuration),
      get: async (bucket, id) => (await inventory()).configurations.get(bucket, id),
      list: async (bucket) => (await inventory()).configurations.list(bucket),
      delete: async (bucket, id) => (await inventory()).configurations.delete(bucket, id),
      trigger: async (bucket, id) => (await inventory()).configurations.trigger(bucket, id),
    },
    async close(limit) {
      try {
        await producer.close(limit);
      } finally {
        forgetExit();
        await Promise.allSettled([transport.close(), closeReporting(), closeInventory()]);
      }
    },
  };
}
