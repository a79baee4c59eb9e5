import type { Client } from '@temporalio/client';
import type { Logger } from '../../base/log.js';
import { onDemand } from '../../base/on-demand.js';
import type { OpenReporting } from '../../client/reporting.js';
import type { Settings } from '../../settings/settings.js';
import { loadTemporalConfig } from '../../temporal/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { openRelay, type Relay } from './relay.js';

/** Each connects when it is first needed, so the server starts, and serves what it can, while one is down. */
export interface Backends {
  relay: Relay;
  reporting(): Promise<OpenReporting>;
  withTemporal<T>(work: (client: Client) => Promise<T>): Promise<T>;
  /** Rejects if events had to be left undelivered. */
  close(): Promise<void>;
}

const QUERY_LIMITS = { rows: 100_000, seconds: 20 };
const TEMPORAL_LIMIT_MS = 50_000;

export function openBackends(settings: Settings, maxBufferBytes: number, log: Logger): Backends {
  const config = loadTemporalConfig();
  const relay = openRelay({ temporal: config, sliceSeconds: settings.sliceSeconds, maxBufferBytes, log });
  const reporting = onDemand(
    async () => (await import('../../client/reporting.js')).openReporting(settings, config, QUERY_LIMITS),
    (opened) => opened.close(),
  );
  const temporal = onDemand(
    () => connectTemporal(config),
    (client) => client.connection.close(),
  );
  return {
    relay,
    reporting: reporting.get,
    async withTemporal(work) {
      const client = await temporal.get();
      return client.withDeadline(Date.now() + TEMPORAL_LIMIT_MS, () => work(client));
    },
    close: () => relay.close().finally(() => Promise.allSettled([reporting.close(), temporal.close()])),
  };
}
