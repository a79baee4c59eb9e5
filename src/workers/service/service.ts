import { once } from 'node:events';
import { UsageError } from '../../base/errors.js';
import { collectGarbageLessOften } from '../../base/heap.js';
import type { Logger } from '../../base/log.js';
import type { Settings } from '../../settings/settings.js';
import type { TemporalConfig } from '../../temporal/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { openOutcomes } from '../outcomes.js';
import { type QueueWorker, runWorkers } from '../worker.js';
import { prepareInventory } from './inventory.js';
import { type JobSources, jobSources } from './job-sources.js';
import type { Role } from './roles.js';

export interface Service {
  roles: Role[];
  settings: Settings;
  temporal: TemporalConfig;
  log: Logger;
  /** Drains the workers. */
  signal: AbortSignal;
  /** By default, those of the settings. */
  sources?: JobSources;
  onReady?(): void;
}

/** A long-running worker process: its roles, their chores, and its health and metrics. */
export async function runService(service: Service): Promise<void> {
  const { roles, settings, temporal, log, signal } = service;
  const inventoryRoles = roles.filter((role) => role !== 'counters');
  if (inventoryRoles.length === 0 && !settings.databaseUrl)
    throw new UsageError('The counters role needs a reporting database. Set STOCKTAKE_DATABASE_URL.');
  const sources = service.sources ?? (await jobSources(settings));
  const client = await connectTemporal(temporal);
  const outcomes = openOutcomes(settings);
  const closers: (() => unknown)[] = [() => client.connection.close(), outcomes.close];
  const tuned = (role: Role, queue: QueueWorker): QueueWorker => ({
    ...queue,
    maxConcurrentActivityTaskExecutions: settings[`${role}Concurrency`],
    shutdownGraceTime: settings.drainSeconds * 1000,
  });
  let ready = false;

  try {
    if (settings.workerPort) {
      const monitor = await (await import('./monitor.js')).startMonitor({
        host: settings.workerHost,
        port: settings.workerPort,
        client,
        outcomes: roles.includes('workflow') ? outcomes : undefined,
        phase: () => (signal.aborted ? 'draining' : ready ? 'ready' : 'starting'),
        log,
      });
      closers.push(() => monitor.close().closeAllConnections());
    }
    const inventory =
      inventoryRoles.length > 0
        ? await prepareInventory(inventoryRoles, { settings, client, sources, outcomes, log })
        : undefined;
    const queues = inventory ? inventoryRoles.map((role) => tuned(role, inventory.queues[role])) : [];
    if (roles.includes('counters')) {
      const counters = await (await import('./counters.js')).prepareCounters(settings, temporal, log);
      closers.push(counters.close);
      queues.push(...counters.queues.map((queue) => tuned('counters', queue)));
    }

    collectGarbageLessOften();
    await runWorkers(temporal, queues, log, async () => {
      await inventory?.confirmStaging();
      ready = true;
      log.info({ roles }, 'The worker is ready.');
      service.onReady?.();
      if (roles.includes('workflow')) void inventory?.sweep(signal);
      if (!signal.aborted) await once(signal, 'abort');
      log.info(`Draining: work in progress has ${settings.drainSeconds} seconds to finish.`);
    });
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
