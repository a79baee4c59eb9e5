import { onDemand } from '../base/on-demand.js';
import type { Configuration } from '../inventory/job/configuration.js';
import type { JobSummary, UsageQuery, UsageRecord } from '../inventory/job/summary.js';
import type { Applied, ApplyOptions } from '../temporal/apply-configurations.js';
import type { TemporalConfig } from '../temporal/config.js';
import type { ConfigurationEntry } from '../temporal/configuration-entries.js';
import type { ConfigurationStatus, JobDetails, JobsQuery } from '../temporal/job-types.js';
import type { InventoryRole } from '../workflows/job/protocol.js';

export type Inventory = Omit<ReturnType<typeof openInventory>, 'close'>;

/** Jobs wait for as long as no worker has these roles. */
type MissingRoles = { missingRoles: InventoryRole[] };

// Each is loaded when it is first used, so that an app which only counts stays light.
const jobs = () => import('../temporal/jobs.js');
const steering = () => import('../temporal/steering.js');
const configurations = () => import('../temporal/configurations.js');
const applying = () => import('../temporal/apply-configurations.js');

/** Connects on first use. Usage needs only the reporting database, and all the rest only Temporal. */
export function openInventory(databaseUrl?: string, temporal?: TemporalConfig) {
  const { get: client, close } = onDemand(
    async () => (await import('../temporal/connect.js')).connectTemporal(temporal),
    ({ connection }) => connection.close(),
  );

  async function withMissingRoles<Result>(result: Result): Promise<Result & MissingRoles> {
    const { missingRoles } = await import('../temporal/pollers.js');
    return { ...result, missingRoles: await missingRoles(await client()) };
  }

  return {
    /** A `job` is an id as `list` gives it. */
    jobs: {
      list: async (query?: JobsQuery): Promise<JobSummary[]> =>
        (await jobs()).listJobs(await client(), query),
      show: async (job: string): Promise<JobDetails> => (await jobs()).showJob(await client(), job),
      pause: async (job: string): Promise<void> => (await steering()).pauseJob(await client(), job),
      resume: async (job: string): Promise<void> => (await steering()).resumeJob(await client(), job),
      /** `null` lifts the limit. */
      throttle: async (job: string, rowsPerSecond: number | null): Promise<void> =>
        (await steering()).throttleJob(await client(), job, rowsPerSecond),
      async cancel(job: string): Promise<void> {
        const { stoppedOn } = await (await steering()).cancelJob(await client(), job);
        if (stoppedOn)
          await (await import('../workers/one-shot/clear-stopped.js')).clearStoppedJob(job, stoppedOn);
      },
      /** From the reporting database, the latest first. */
      usage: (query?: UsageQuery): Promise<UsageRecord[]> => readUsage(databaseUrl, query),
    },
    configurations: {
      /** Creates or replaces one. */
      async put(bucket: string, configuration: Configuration): Promise<ConfigurationStatus & MissingRoles> {
        const { Id } = (await import('../inventory/job/configuration.js')).parseConfiguration(
          bucket,
          configuration,
        );
        const { putConfiguration, getConfiguration } = await configurations();
        await putConfiguration(await client(), bucket, configuration);
        return withMissingRoles(await getConfiguration(await client(), bucket, Id));
      },
      get: async (bucket: string, id: string): Promise<ConfigurationStatus> =>
        (await configurations()).getConfiguration(await client(), bucket, id),
      /** Of one bucket, or of all. */
      list: async (bucket?: string): Promise<ConfigurationStatus[]> =>
        (await configurations()).listConfigurations(await client(), { bucket }),
      delete: async (bucket: string, id: string): Promise<void> =>
        (await configurations()).deleteConfiguration(await client(), bucket, id),
      /** All of them, in order of bucket and id, as `apply` takes them. */
      export: async (): Promise<ConfigurationEntry[]> =>
        (await applying()).exportConfigurations(await client()),
      /** Creates or replaces those that differ. If any entry has a mistake, it changes nothing. */
      async apply(
        entries: ConfigurationEntry[],
        options: ApplyOptions = {},
      ): Promise<{ configurations: Applied[] } & MissingRoles> {
        (await import('./option-names.js')).checkOptionNames('configurations.apply', options);
        const { applyConfigurations } = await applying();
        return withMissingRoles({
          configurations: await applyConfigurations(await client(), entries, options),
        });
      },
      /** Runs it now, even if disabled. `started` is false if a run is in progress. */
      trigger: async (
        bucket: string,
        id: string,
      ): Promise<{ job: string; started: boolean } & MissingRoles> =>
        withMissingRoles(await (await configurations()).triggerConfiguration(await client(), bucket, id)),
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
