import { createCounterActivities } from '../../activities/counters.js';
import type { Logger } from '../../base/log.js';
import { openStore } from '../../counters/database/store.js';
import { publishWatchlist } from '../../counters/database/watchlist.js';
import { setUpRing } from '../../counters/ring/ring.js';
import { transact } from '../../database/pool.js';
import type { Settings } from '../../settings/settings.js';
import { ensureCollectionSchedules } from '../../temporal/collection-schedules.js';
import type { TemporalConfig } from '../../temporal/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { publishPolicy } from '../../temporal/policy.js';
import { COUNTERS_QUEUE } from '../../workflows/counters-protocol.js';
import type { QueueWorker } from '../worker.js';

/**
 * The counters role: migrates the reporting database, sets up the ring and its schedules, and gives the workers
 * to run. Without a reporting database there are none.
 */
export async function prepareCounters(
  settings: Settings,
  temporal: TemporalConfig,
  log: Logger,
): Promise<{ queues: QueueWorker[]; close(): Promise<void> }> {
  if (!settings.databaseUrl) {
    log.info('Counters are off, because STOCKTAKE_DATABASE_URL is not set.');
    return { queues: [], close: async () => {} };
  }
  const store = await openStore(settings);
  if (store.servers.length === 0)
    log.warn(
      'STOCKTAKE_MEMCACHED is not set, so each batch is committed as it arrives instead of once a slice.',
    );

  const client = await connectTemporal(temporal);
  try {
    await ensureCollectionSchedules(client, settings.sliceSeconds);
    const ring = await transact(store.pool, 'write', async (transaction) => {
      const ring = await setUpRing(store, transaction);
      await publishWatchlist(store, transaction, (policy) => publishPolicy(client, policy));
      return ring;
    });
    const queue: QueueWorker = {
      taskQueue: COUNTERS_QUEUE,
      workflows: true,
      activities: createCounterActivities(store.pool, ring, settings.retentionDays),
      // How long a producer's intake waits for a worker that has died before another takes over.
      stickyQueueScheduleToStartTimeout: '3s',
    };
    return { queues: [queue], close: () => store.pool.end() };
  } finally {
    await client.connection.close();
  }
}
