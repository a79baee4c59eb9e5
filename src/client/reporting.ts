// Loaded only when a client is first asked a question, since it brings pg and memjs with it.

import { openCounters, type QueryLimits } from '../counters/database/counters.js';
import { forgetUser } from '../counters/database/forget.js';
import { changeWatchlist, readWatchlist } from '../counters/database/watchlist.js';
import type { Policy } from '../counters/policy.js';
import { queryCounts } from '../counters/query/counts.js';
import { queryEvents } from '../counters/query/events.js';
import { type FoundName, searchNames } from '../counters/query/search.js';
import type { Answer } from '../counters/query/types.js';
import { transact } from '../database/pool.js';
import { loadSettings } from '../settings/settings.js';
import type { TemporalConfig } from '../temporal/config.js';
import type { Reporting, ReportingOptions } from './reporting-types.js';

export interface OpenReporting extends Reporting {
  searchNames(text: string, limit: number): Promise<Answer<FoundName>>;
  close(): Promise<void>;
}

/** The reading and managing half of a client. Only changes to the watchlist need Temporal. */
export async function openReporting(
  { databaseUrl, memcached }: ReportingOptions = {},
  temporal?: TemporalConfig,
  limits?: QueryLimits,
): Promise<OpenReporting> {
  const counters = { ...(await openCounters(loadSettings({ databaseUrl, memcached }))), limits };

  async function publish(policy: Policy): Promise<void> {
    const [{ connectTemporal }, { publishPolicy }] = await Promise.all([
      import('../temporal/connect.js'),
      import('../temporal/policy.js'),
    ]);
    const client = await connectTemporal(temporal);
    await publishPolicy(client, policy).finally(() => client.connection.close());
  }

  return {
    counts: (query) => queryCounts(counters, query),
    events: (query) => queryEvents(counters, query),
    searchNames: (text, limit) => searchNames(counters, text, limit),
    forget: async (user) => forgetUser(counters, user, publish),
    watchlist: {
      add: async (change) => changeWatchlist(counters, 'add', change, publish),
      remove: async (change) => changeWatchlist(counters, 'remove', change, publish),
      list: () => transact(counters.pool, 'read', readWatchlist),
    },
    close: () => counters.pool.end(),
  };
}
