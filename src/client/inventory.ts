// Loaded only when a client is first asked about inventory, so that an app which only counts stays light.

import { onDemand } from '../base/on-demand.js';
import { parseConfiguration } from '../inventory/job/configuration.js';
import type { UsageQuery, UsageRecord } from '../inventory/job/summary.js';
import type { TemporalConfig } from '../temporal/config.js';
import {
  deleteConfiguration,
  getConfiguration,
  listConfigurations,
  putConfiguration,
  triggerConfiguration,
} from '../temporal/configurations.js';
import { connectTemporal } from '../temporal/connect.js';
import { listJobs, showJob } from '../temporal/jobs.js';
import { missingRoles } from '../temporal/pollers.js';
import { cancelJob, pauseJob, resumeJob, throttleJob } from '../temporal/steering.js';
import type { Inventory } from './inventory-types.js';

/** Connects on first use. Usage needs only the reporting database, and all the rest only Temporal. */
export function openInventory(
  databaseUrl?: string,
  temporal?: TemporalConfig,
): Inventory & { close(): Promise<void> } {
  const { get: client, close } = onDemand(
    () => connectTemporal(temporal),
    ({ connection }) => connection.close(),
  );

  return {
    jobs: {
      list: async (query) => listJobs(await client(), query),
      show: async (job) => showJob(await client(), job),
      pause: async (job) => pauseJob(await client(), job),
      resume: async (job) => resumeJob(await client(), job),
      throttle: async (job, rowsPerSecond) => throttleJob(await client(), job, rowsPerSecond),
      async cancel(job) {
        const { stoppedOn } = await cancelJob(await client(), job);
        if (stoppedOn)
          await (await import('../workers/one-shot/clear-stopped.js')).clearStoppedJob(job, stoppedOn);
      },
      usage: (query) => readUsage(databaseUrl, query),
    },
    configurations: {
      async put(bucket, configuration) {
        const { Id } = parseConfiguration(bucket, configuration);
        await putConfiguration(await client(), bucket, configuration);
        const status = await getConfiguration(await client(), bucket, Id);
        return { ...status, missingRoles: await missingRoles(await client()) };
      },
      get: async (bucket, id) => getConfiguration(await client(), bucket, id),
      list: async (bucket) => listConfigurations(await client(), { bucket }),
      delete: async (bucket, id) => deleteConfiguration(await client(), bucket, id),
      async trigger(bucket, id) {
        const triggered = await triggerConfiguration(await client(), bucket, id);
        return { ...triggered, missingRoles: await missingRoles(await client()) };
      },
    },
    close,
  };
}

async function readUsage(databaseUrl: string | undefined, query?: UsageQuery): Promise<UsageRecord[]> {
  const [{ openDatabase }, { queryUsage }, { loadSettings }] = await Promise.all([
    import('../database/database.js'),
    import('../inventory/outcomes/usage.js'),
    import('../settings/settings.js'),
  ]);
  const pool = await openDatabase(loadSettings({ databaseUrl }).databaseUrl);
  return queryUsage(pool, query).finally(() => pool.end());
}
