// Loaded only when a client is first asked a question, since it brings pg and memjs with it.
import { forgetUser } from '../counters/forget.js';
import type { Policy } from '../counters/policy.js';
import { queryCounts } from '../counters/query/counts.js';
import { queryEvents } from '../counters/query/events.js';
import { openStore, type QueryLimits } from '../counters/store.js';
import { changeWatchlist, readWatchlist } from '../counters/watchlist.js';
import { transact } from '../database/pool.js';
import { loadSettings } from '../settings.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';
import type { TemporalConfig } from './temporal-config.js';

/** The reading and managing half of a client. Only changes to the watchlist need Temporal. */
export async function openReporting(
  { databaseUrl, memcached }: ReportingOptions = {},
  temporal?: TemporalConfig,
  limits?: QueryLimits,
): Promise<Reporting & { close(): Promise<void> }> {
  const store = { ...(await openStore(loadSettings({ databaseUrl, memcached }))), limits };

  async function publish(policy: Policy): Promise<void> {
    const [{ connectTemporal }, { publishPolicy }] = await Promise.all([
      import('./temporal.js'),
      import('./policy.js'),
    ]);
    const client = await connectTemporal(temporal);
    await publishPolicy(client, policy).finally(() => client.connection.close());
  }

  return {
    counts: (query) => queryCounts(store, query),
    events: (query) => queryEvents(store, query),
    forget: async (user) => forgetUser(store, user, publish),
    watchlist: {
      add: async (change) => changeWatchlist(store, 'add', change, publish),
      remove: async (change) => changeWatchlist(store, 'remove', change, publish),
      list: () => transact(store.pool, 'read', readWatchlist),
    },
    close: () => store.pool.end(),
  };
}
