import { createCounterWork } from '../../activities/counters.js';
import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { openCounters, setUpRing } from '../../counters/database/counters.js';
import { publishWatchlist } from '../../counters/database/watchlist.js';
import { probeMemcached } from '../../counters/ring/probe.js';
import { transact } from '../../database/pool.js';
import type { Settings } from '../../settings/settings.js';
import { ensureCollectionSchedules } from '../../temporal/collection-schedules.js';
import type { TemporalConfig } from '../../temporal/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { publishPolicy } from '../../temporal/policy.js';
import { COUNTERS_QUEUE } from '../../workflows/counters-protocol.js';
import type { QueueWorker } from '../worker.js';

const PUBLISH_MS = 60_000;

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
  const counters = await openCounters(settings);
  if (counters.servers.length === 0)
    log.warn(
      'STOCKTAKE_MEMCACHED is not set, so each batch is committed as it arrives instead of once a slice.',
    );
  for (const server of counters.servers)
    probeMemcached(server).catch((error) =>
      log.warn(`memcached ${server.replace(/.*@/, '')}: ${messageOf(error)}`),
    );

  const client = await connectTemporal(temporal);
  const publish = (): Promise<void> => publishWatchlist(counters, (policy) => publishPolicy(client, policy));
  // A change to the watchlist that was cut short leaves clients with a list that is too long.
  const timer = setInterval(
    () => publish().catch((error) => log.warn(`The watchlist was not published: ${messageOf(error)}`)),
    PUBLISH_MS,
  ).unref();
  async function close(): Promise<void> {
    clearInterval(timer);
    await counters.pool.end();
    await client.connection.close();
  }

  try {
    await ensureCollectionSchedules(client, settings.sliceSeconds);
    const ring = await transact(counters.pool, 'write', (transaction) => setUpRing(counters, transaction));
    await publish();
    const queue: QueueWorker = {
      taskQueue: COUNTERS_QUEUE,
      workflows: true,
      ...createCounterWork(counters.pool, ring, log, settings.retentionDays),
      // How long a producer's intake waits for a worker that has died before another takes over.
      stickyQueueScheduleToStartTimeout: '3s',
    };
    return { queues: [queue], close };
  } catch (error) {
    await close();
    throw error;
  }
}
