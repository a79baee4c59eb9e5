import type { Client } from '@temporalio/client';
import type { Logger } from '../../base/log.js';
import { onDemand } from '../../base/on-demand.js';
import type { OpenReporting } from '../../client/reporting.js';
import type { Settings } from '../../settings/settings.js';
import { loadTemporalConfig } from '../../temporal/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { cacheDestinations, type FindDestination } from './destinations.js';
import { openRelay, type Relay } from './relay.js';
import type { ReportCache } from './report-cache.js';

/** Each connects when it is first needed, so the server starts, and serves what it can, while one is down. */
export interface Backends {
  relay: Relay;
  reporting(): Promise<OpenReporting>;
  withTemporal<T>(work: (client: Client) => Promise<T>): Promise<T>;
  findDestination: FindDestination;
  reports(): Promise<ReportCache>;
  /** Ends the reading of reports, for which requests may be waiting. */
  interrupt(): Promise<void>;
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
  const reports = onDemand(
    async () => (await import('./report-cache.js')).createReportCache(),
    async (cache) => cache.close(),
  );
  async function withTemporal<T>(work: (client: Client) => Promise<T>): Promise<T> {
    const client = await temporal.get();
    return client.withDeadline(Date.now() + TEMPORAL_LIMIT_MS, () => work(client));
  }
  return {
    relay,
    reporting: reporting.get,
    withTemporal,
    findDestination: cacheDestinations(withTemporal),
    reports: reports.get,
    interrupt: reports.close,
    close: () => relay.close().finally(() => Promise.allSettled([reporting.close(), temporal.close()])),
  };
}
