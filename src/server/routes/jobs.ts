import type { Client } from '@temporalio/client';
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import pMap from 'p-map';
import { z } from 'zod';
import { ConfigurationError, jobOf } from '../../inventory/job/configuration.js';
import { ENDED_STATES, type JobSummary, RUNNING_STATES } from '../../inventory/job/summary.js';
import { getConfiguration, listConfigurationNames } from '../../temporal/configurations.js';
import { listJobs, showJob } from '../../temporal/jobs.js';
import { missingRoles, pollersOf } from '../../temporal/pollers.js';
import type { Backends } from '../backends/backends.js';
import { type ConfigurationPage, configurationPage, job, jobDetails } from './inventory-schemas.js';
import { refusals, workers } from './schemas.js';

const name = z.string().min(1).max(255).optional();

export function addJobRoutes(
  app: FastifyInstance,
  { withTemporal }: Backends,
  temporalUi: string | undefined,
): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();

  function linked<Run extends JobSummary>({ options }: Client, run: Run): Run & { temporalUrl?: string } {
    const path = ['namespaces', options.namespace, 'workflows', run.job, run.run ?? []]
      .flat()
      .map(encodeURIComponent)
      .join('/');
    return { ...run, temporalUrl: temporalUi && `${temporalUi.replace(/\/+$/, '')}/${path}` };
  }

  async function describe(
    client: Client,
    bucket: string,
    id: string,
  ): Promise<ConfigurationPage['configurations']> {
    try {
      const { configuration, nextRunAt, lastRun } = await getConfiguration(client, bucket, id);
      const { IsEnabled: enabled, Schedule, Destination } = configuration;
      const schedule = Schedule.Frequency ?? Schedule.Cron ?? '';
      const format = Destination.S3BucketDestination.Format;
      const destination = jobOf(bucket, configuration).destination.url;
      return [
        {
          bucket,
          id,
          enabled,
          schedule,
          format,
          destination,
          nextRunAt,
          lastRun: lastRun && linked(client, lastRun),
        },
      ];
    } catch (error) {
      // One that was just deleted may still be listed.
      if (error instanceof ConfigurationError) return [];
      throw error;
    }
  }

  routes.get(
    '/v1/jobs',
    {
      schema: {
        summary: 'The runs that Temporal remembers: running ones first, then the latest',
        querystring: z.strictObject({
          bucket: name,
          id: name,
          state: z.enum(['Running', 'Paused', ...RUNNING_STATES, ...ENDED_STATES]).optional(),
          limit: z.coerce.number().int().min(1).max(1000).default(100),
        }),
        response: { 200: z.array(job), ...refusals },
      },
    },
    ({ query }) =>
      withTemporal(async (client) => (await listJobs(client, query)).map((run) => linked(client, run))),
  );

  routes.get(
    '/v1/job',
    {
      schema: {
        summary: "A job's latest run, with its pace and what is being retried",
        querystring: z.strictObject({ job: z.string().min(1).max(500) }),
        response: { 200: jobDetails, ...refusals },
      },
    },
    ({ query }) => withTemporal(async (client) => linked(client, await showJob(client, query.job))),
  );

  routes.get(
    '/v1/workers',
    { schema: { summary: 'The roles that no worker has', response: { 200: workers, ...refusals } } },
    () =>
      withTemporal(async (client) => {
        const [missing, counting] = await Promise.all([missingRoles(client), pollersOf(client, 'counters')]);
        return { missingRoles: counting.length > 0 ? missing : [...missing, 'counters'] };
      }),
  );

  routes.get(
    '/v1/configurations',
    {
      schema: {
        summary: 'Inventory configurations with their next and last runs, by bucket and id',
        querystring: z.strictObject({
          bucket: name,
          offset: z.coerce.number().int().min(0).default(0),
          limit: z.coerce.number().int().min(1).max(100).default(100),
        }),
        response: { 200: configurationPage, ...refusals },
      },
    },
    ({ query: { bucket, offset, limit } }) =>
      withTemporal(async (client) => {
        const names = await listConfigurationNames(client, bucket);
        const page = names.slice(offset, offset + limit);
        const found = await pMap(page, (entry) => describe(client, entry.bucket, entry.id), {
          concurrency: 8,
        });
        return { total: names.length, configurations: found.flat() };
      }),
  );
}
