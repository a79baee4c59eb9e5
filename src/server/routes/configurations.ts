import type { Client } from '@temporalio/client';
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import pMap from 'p-map';
import { z } from 'zod';
import { ConfigurationError, jobOf } from '../../inventory/job/configuration.js';
import type { JobSummary } from '../../inventory/job/summary.js';
import {
  type ConfigurationName,
  getConfiguration,
  listConfigurationNames,
} from '../../temporal/configurations.js';
import type { ConfigurationStatus } from '../../temporal/job-types.js';
import { summaryOf } from '../../temporal/jobs.js';
import type { Backends } from '../backends/backends.js';
import { type ConfigurationPage, configurationPage, schedulePage } from './inventory-schemas.js';
import { kindFilter, type LinkRun, nameFilter, offset } from './jobs.js';
import { destination, destinationQuery } from './report-schemas.js';
import { refusals } from './schemas.js';

const querystring = z.strictObject({
  bucket: nameFilter,
  kind: kindFilter,
  offset,
  limit: z.coerce.number().int().min(1).max(100).default(100),
});

export function addConfigurationRoutes(
  app: FastifyInstance,
  { withTemporal, findDestination }: Backends,
  linked: LinkRun,
): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();

  routes.get(
    '/v1/configurations',
    {
      schema: {
        summary: 'Configurations with their next and last runs, by bucket and id',
        querystring,
        response: { 200: configurationPage, ...refusals },
      },
    },
    ({ query }) =>
      withTemporal(async (client) => {
        const { total, names } = await pageOfNames(client, query);
        const found = await pMap(names, (name) => describe(client, name, linked), { concurrency: 8 });
        return { total, configurations: found.flat() };
      }),
  );

  routes.get(
    '/v1/schedules',
    {
      schema: {
        summary: 'Only the next and last scheduled run of each configuration, which is much faster',
        querystring,
        response: { 200: schedulePage, ...refusals },
      },
    },
    ({ query }) =>
      withTemporal(async (client) => {
        const { total, names } = await pageOfNames(client, query);
        const lastRuns = await lastScheduledRuns(client, names);
        const schedules = names.map(({ started, ...name }, index) => {
          const lastRun = lastRuns[index];
          return { ...name, lastRun: lastRun && linked(client, lastRun) };
        });
        return { total, schedules };
      }),
  );

  routes.get(
    '/v1/destination',
    {
      schema: {
        summary: 'Where a configuration or a job writes, and on what schedule',
        querystring: destinationQuery,
        response: { 200: destination, ...refusals },
      },
    },
    async ({ query }) => {
      const { url, folder, status } = await findDestination(query);
      return { destination: url, folder: folder.url, configuration: status && factsOf(status) };
    },
  );
}

function factsOf({ configuration: { Schedule, Destination, Filter }, nextRunAt }: ConfigurationStatus) {
  return {
    schedule: Schedule.Frequency ?? Schedule.Cron ?? '',
    format: Destination.S3BucketDestination.Format,
    prefix: Filter?.Prefix || undefined,
    nextRunAt,
  };
}

async function pageOfNames(
  client: Client,
  { bucket, kind, offset, limit }: z.output<typeof querystring>,
): Promise<{ total: number; names: ConfigurationName[] }> {
  const names = (await listConfigurationNames(client, bucket)).filter(
    (name) => (kind ?? name.kind) === name.kind,
  );
  return { total: names.length, names: names.slice(offset, offset + limit) };
}

async function describe(
  client: Client,
  { bucket, id, kind }: ConfigurationName,
  linked: LinkRun,
): Promise<ConfigurationPage['configurations'][number] | []> {
  try {
    const status = await getConfiguration(client, bucket, id);
    const { configuration, lastRun } = status;
    return {
      bucket,
      id,
      kind,
      enabled: configuration.IsEnabled,
      ...factsOf(status),
      destination: jobOf(bucket, configuration).destination.url,
      lastRun: lastRun && linked(client, lastRun),
    };
  } catch (error) {
    // One that was just deleted may still be listed.
    if (error instanceof ConfigurationError) return [];
    throw error;
  }
}

/** One search finds them all, since each is the child of a workflow that its schedule remembers starting. */
async function lastScheduledRuns(
  client: Client,
  names: ConfigurationName[],
): Promise<(JobSummary | undefined)[]> {
  // The latest may not have started its child yet.
  const parents = names.map(({ started }) => started.slice(-2).reverse());
  const ids = parents.flat().map((id) => JSON.stringify(id));
  if (ids.length === 0) return [];
  const query = `ParentWorkflowId IN (${ids.join(', ')}) AND ExecutionStatus != "ContinuedAsNew"`;
  const runs = new Map<string | null | undefined, JobSummary>();
  for await (const info of client.workflow.list({ query, pageSize: 1000 })) {
    const parent = info.parentExecution?.workflowId;
    if (!runs.has(parent)) runs.set(parent, summaryOf(info));
  }
  return parents.map((some) => some.map((id) => runs.get(id)).find(Boolean));
}
