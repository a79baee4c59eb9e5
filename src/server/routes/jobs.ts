import type { Client } from '@temporalio/client';
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { ENDED_STATES, type JobSummary, RUNNING_STATES } from '../../inventory/job/summary.js';
import { listJobs, showJob } from '../../temporal/jobs.js';
import { missingRoles, pollersOf } from '../../temporal/pollers.js';
import type { Backends } from '../backends/backends.js';
import { job, jobDetails } from './inventory-schemas.js';
import { refusals, workers } from './schemas.js';

const MAX_OFFSET = 100_000;

export const nameFilter = z.string().min(1).max(255).optional();
export const kindFilter = z.enum(['inventory', 'reconcile']).optional().describe('By default, both.');
export const offset = z.coerce.number().int().min(0).max(MAX_OFFSET).default(0);

/** Adds the address of a run's page in the Temporal UI, if there is one. */
export type LinkRun = <Run extends JobSummary>(client: Client, run: Run) => Run & { temporalUrl?: string };

export function linkRunsTo(temporalUi: string | undefined): LinkRun {
  return ({ options }, run) => {
    const path = ['namespaces', options.namespace, 'workflows', run.job, run.run ?? []]
      .flat()
      .map(encodeURIComponent)
      .join('/');
    return { ...run, temporalUrl: temporalUi && `${temporalUi.replace(/\/+$/, '')}/${path}` };
  };
}

export function addJobRoutes(app: FastifyInstance, { withTemporal }: Backends, linked: LinkRun): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();

  routes.get(
    '/v1/jobs',
    {
      schema: {
        summary: 'The runs that Temporal remembers: running ones first, then the latest',
        querystring: z.strictObject({
          bucket: nameFilter,
          id: nameFilter,
          destination: z.string().optional(),
          kind: kindFilter,
          state: z.enum(['Running', 'Paused', ...RUNNING_STATES, ...ENDED_STATES]).optional(),
          offset,
          limit: z.coerce.number().int().min(1).max(1000).default(100),
        }),
        response: { 200: z.array(job), ...refusals },
      },
    },
    ({ query: { offset, limit, ...filter } }) =>
      withTemporal(async (client) => {
        const runs = await listJobs(client, { ...filter, limit: offset + limit });
        return runs.slice(offset).map((run) => linked(client, run));
      }),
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
}
