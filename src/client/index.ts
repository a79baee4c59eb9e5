import { onDemand } from '../base/on-demand.js';
import type { Counter } from '../counters/producer/types.js';
import { openTemporalProducer, temporalConfigWith } from '../temporal/transport.js';
import { type Inventory, openInventory } from './inventory.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';
import type { TemporalClientOptions } from './temporal.js';

export type { EventOptions, Name } from '../counters/event.js';
export type { Watchlist, WatchlistChange } from '../counters/policy.js';
export { CounterError } from '../counters/producer/problems.js';
export type { CounterStats, TimeLimit } from '../counters/producer/types.js';
export type { CountRow, CountsQuery, EventsQuery, Forgotten, WatchedEvent } from '../counters/query/types.js';
export type { Configuration } from '../inventory/job/configuration.js';
export type { JobState, JobSummary, UsageQuery, UsageRecord } from '../inventory/job/summary.js';
export type { ConfigurationStatus, JobDetails, JobsQuery } from '../temporal/job-types.js';

export interface ClientOptions extends TemporalClientOptions, ReportingOptions {}

export interface StocktakeClient<Action extends string = string>
  extends Counter<Action>,
    Reporting<Action>,
    Inventory {}

/** Returns at once, and connects in the background. `Action` may be a union of the app's action names. */
export function createClient<Action extends string = string>(
  options?: ClientOptions,
): StocktakeClient<Action>;
export function createClient(options: ClientOptions = {}): StocktakeClient {
  const temporal = temporalConfigWith(options.temporal);
  const producer = openTemporalProducer(temporal, options);
  const inventory = openInventory(options.databaseUrl, temporal);
  const { get: reporting, close: closeReporting } = onDemand(
    async () => (await import('./reporting.js')).openReporting(options, temporal),
    (opened) => opened.close(),
  );

  return {
    ...inventory,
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
    close: (limit) =>
      producer.close(limit).finally(() => Promise.allSettled([closeReporting(), inventory.close()])),
  };
}
