import type { Name } from '../counters/event.js';
import type { Watchlist, WatchlistChange } from '../counters/policy.js';
import type {
  Answer,
  CountRow,
  CountsQuery,
  EventsQuery,
  Forgotten,
  WatchedEvent,
} from '../counters/query/types.js';

export interface ReportingOptions {
  /** The reporting database, for queries. By default, STOCKTAKE_DATABASE_URL. */
  databaseUrl?: string;
  /** The ring, so that queries include open slices. By default, STOCKTAKE_MEMCACHED. */
  memcached?: string;
}

export interface Reporting<Action extends string = string> {
  /** Totals, distinct users, top N and time series. */
  counts(query?: CountsQuery<Action>): Promise<Answer<CountRow<Action>>>;
  /** The latest events of watched users and actions, oldest first. */
  events(query?: EventsQuery<Action>): Promise<Answer<WatchedEvent<Action>>>;
  /** Removes a user from every table and query, along with what is still on its way. */
  forget(user: Name): Promise<Forgotten>;
  /** Each gives the whole list as it then stands. */
  watchlist: {
    add(change: WatchlistChange): Promise<Watchlist>;
    remove(change: WatchlistChange): Promise<Watchlist>;
    list(): Promise<Watchlist>;
  };
}
