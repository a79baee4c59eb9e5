import { onDemand } from '../base/on-demand.js';
import type { Name } from '../counters/event.js';
import type { Policy, Watchlist, WatchlistChange } from '../counters/policy.js';
import type {
  Answer,
  CountRow,
  CountsQuery,
  EventsQuery,
  Forgotten,
  FoundName,
  QueryLimits,
  WatchedEvent,
} from '../counters/query/types.js';
import type { TemporalConfig } from '../temporal/config.js';

export interface ReportingOptions {
  /** The reporting database, for queries. By default, STOCKTAKE_DATABASE_URL. */
  databaseUrl?: string;
  /** The ring, so that queries include open slices. By default, STOCKTAKE_MEMCACHED. */
  memcached?: string;
}

export type OpenReporting<Action extends string = string> = ReturnType<typeof openReporting<Action>>;
export type Reporting<Action extends string = string> = Omit<OpenReporting<Action>, 'searchNames' | 'close'>;

// All the code behind this is loaded when it is first used, so that an app which only logs needs neither pg nor memjs.
const watchlist = () => import('../counters/database/watchlist.js');

/**
 * The reading and managing half of a client. It connects on first use, and only changes to the watchlist need
 * Temporal. `onChange` is awaited after each of those.
 */
export function openReporting<Action extends string = string>(
  { databaseUrl, memcached }: ReportingOptions = {},
  temporal?: TemporalConfig,
  limits?: QueryLimits,
  onChange?: () => unknown,
) {
  const { get: counters, close } = onDemand(
    async () => {
      const [{ openCounters }, { loadSettings }] = await Promise.all([
        import('../counters/database/counters.js'),
        import('../settings/settings.js'),
      ]);
      return openCounters(loadSettings({ databaseUrl, memcached }));
    },
    ({ pool }) => pool.end(),
  );

  async function publish(policy: Policy): Promise<void> {
    const [{ connectTemporal }, { publishPolicy }] = await Promise.all([
      import('../temporal/connect.js'),
      import('../temporal/policy.js'),
    ]);
    const client = await connectTemporal(temporal);
    await publishPolicy(client, policy).finally(() => client.connection.close());
  }

  const change =
    (verb: 'add' | 'remove') =>
    async (names: WatchlistChange): Promise<Watchlist> =>
      (await watchlist()).changeWatchlist(await counters(), verb, names, publish).finally(onChange);

  return {
    /** Totals, distinct users, top N and time series. */
    async counts(query?: CountsQuery<Action>): Promise<Answer<CountRow<Action>>> {
      const { queryCounts } = await import('../counters/query/counts.js');
      return (await queryCounts(await counters(), query, limits)) as Answer<CountRow<Action>>;
    },
    /** The latest events of watched users and actions, oldest first. */
    async events(query?: EventsQuery<Action>): Promise<Answer<WatchedEvent<Action>>> {
      const { queryEvents } = await import('../counters/query/events.js');
      return (await queryEvents(await counters(), query)) as Answer<WatchedEvent<Action>>;
    },
    searchNames: async (text: string, limit: number): Promise<Answer<FoundName>> =>
      (await import('../counters/query/search.js')).searchNames(await counters(), text, limit),
    /** Removes a user from every table and query, along with what is still on its way. */
    forget: async (user: Name): Promise<Forgotten> =>
      (await import('../counters/database/forget.js')).forgetUser(await counters(), user, publish),
    /** Each gives the whole list as it then stands. */
    watchlist: {
      add: change('add'),
      remove: change('remove'),
      list: async (): Promise<Watchlist> => (await watchlist()).listWatchlist(await counters()),
    },
    close,
  };
}
