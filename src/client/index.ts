import type { Counter } from '../counters/producer/types.js';
import { openTemporalProducer, temporalConfigWith } from '../temporal/transport.js';
import { type Inventory, openInventory } from './inventory.js';
import { openReporting, type Reporting, type ReportingOptions } from './reporting.js';
import type { TemporalClientOptions } from './temporal.js';

export type { EventOptions, Name } from '../counters/event.js';
export type { Watchlist, WatchlistChange } from '../counters/policy.js';
export { CounterError } from '../counters/producer/problems.js';
export type { CounterStats, TimeLimit } from '../counters/producer/types.js';
export type { CountRow, CountsQuery, EventsQuery, Forgotten, WatchedEvent } from '../counters/query/types.js';
export type { Configuration } from '../inventory/job/configuration.js';
export type { JobState, JobSummary, UsageQuery, UsageRecord } from '../inventory/job/summary.js';
export type { Applied, ApplyOptions } from '../temporal/apply-configurations.js';
export type { ConfigurationEntry } from '../temporal/configuration-entries.js';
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
  // What this client logs next is already subject to a change that it has made to the watchlist.
  const { searchNames: _, ...reporting } = openReporting(
    options,
    temporal,
    undefined,
    producer.refreshPolicy,
  );

  return {
    ...inventory,
    ...reporting,
    log: producer.log,
    flush: producer.flush,
    stats: producer.stats,
    close: (limit) =>
      producer.close(limit).finally(() => Promise.allSettled([reporting.close(), inventory.close()])),
  };
}
