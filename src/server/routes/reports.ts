import type { Client } from '@temporalio/client';
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { CONFIGURATION_ID } from '../../inventory/job/build.js';
import { ConfigurationError, jobOf } from '../../inventory/job/configuration.js';
import type { Location } from '../../storage/storage.js';
import { getConfiguration } from '../../temporal/configurations.js';
import { listJobs } from '../../temporal/jobs.js';
import type { Backends } from '../backends/backends.js';
import { createReportCache } from '../backends/report-cache.js';
import { reportList, reportSummary } from './inventory-schemas.js';
import { refusals } from './schemas.js';

const configuration = z.strictObject({
  bucket: z.string().regex(/^[^/]{1,255}$/),
  id: z.string().regex(CONFIGURATION_ID).default('default'),
});

export function addReportRoutes(app: FastifyInstance, { withTemporal }: Backends): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();
  const cache = createReportCache();
  app.addHook('preClose', async () => cache.close());

  routes.get(
    '/v1/reports',
    {
      schema: {
        summary: "A configuration's finished reports, newest first",
        querystring: configuration,
        response: { 200: reportList, ...refusals },
      },
    },
    async ({ query: { bucket, id } }) => {
      const reports = await cache.list(await withTemporal((client) => findFolder(client, bucket, id)));
      return reports.map(({ time, details }) => ({
        time: time.toISOString(),
        objects: details?.objects,
        bytes: details?.objectBytes,
      }));
    },
  );

  routes.get(
    '/v1/reports/summary',
    {
      schema: {
        summary: "A configuration's newest report by prefix, storage class, age and size",
        querystring: configuration.extend({
          prefix: z
            .string()
            .regex(/^[^\0]{0,1024}$/)
            .default(''),
        }),
        response: {
          200: reportSummary,
          202: z.object({ reading: z.literal(true) }).describe('The report is still being read. Ask again.'),
          ...refusals,
        },
      },
    },
    async ({ query: { bucket, id, prefix } }, reply) => {
      const summary = await cache.summarize(
        await withTemporal((client) => findFolder(client, bucket, id)),
        prefix,
      );
      return summary ?? reply.code(202).send({ reading: true });
    },
  );
}

/** Callers name a configuration and never a place, so they can have nothing read but its reports. */
async function findFolder(client: Client, bucket: string, id: string): Promise<Location> {
  const destination = await getConfiguration(client, bucket, id).then(
    (status) => jobOf(bucket, status.configuration).destination,
    async (error) => {
      // A job that was run by hand has no configuration.
      const [run] =
        error instanceof ConfigurationError ? await listJobs(client, { bucket, id, limit: 1 }) : [];
      if (!run) throw error;
      return { url: run.destination };
    },
  );
  return { ...destination, url: `${destination.url}/${bucket}/${id}` };
}
