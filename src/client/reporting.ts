// Loaded only when a client is first asked a question, since it brings pg and memjs with it.
import { forgetUser } from '../counters/database/forget.js';
import { openStore, type QueryLimits } from '../counters/database/store.js';
import { changeWatchlist, readWatchlist } from '../counters/database/watchlist.js';
import type { Policy } from '../counters/policy.js';
import { queryCounts } from '../counters/query/counts.js';
import { queryEvents } from '../counters/query/events.js';
import { transact } from '../database/pool.js';
import { loadSettings } from '../settings/settings.js';
import type { TemporalConfig } from '../temporal/config.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';

/** The reading and managing half of a client. Only changes to the watchlist need Temporal. */
export async function openReporting(
  { databaseUrl, memcached }: ReportingOptions = {},
  temporal?: TemporalConfig,
  limits?: QueryLimits,
): Promise<Reporting & { close(): Promise<void> }> {
  const store = { ...(await openStore(loadSettings({ databaseUrl, memcached }))), limits };

  async function publish(policy: Policy): Promise<void> {
    const [{ connectTemporal }, { publishPolicy }] = await Promise.all([
      import('../temporal/connect.js'),
      import('../temporal/policy.js'),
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
