import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { listRunsIn, openRunFile, RUN_FILES } from '../../reconcile/job/runs.js';
import type { Backends } from '../backends/backends.js';
import { HttpError } from '../http/http-error.js';
import { destinationQuery, reconciliationList } from './report-schemas.js';
import { refusals } from './schemas.js';

const DOWNLOADS = ['orphans', 'missing', 'mismatched', 'undated', 'rclone', 'batch'] as const;

export function addReconciliationRoutes(app: FastifyInstance, { findDestination }: Backends): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();

  routes.get(
    '/v1/reconciliations',
    {
      schema: {
        summary: "A reconciliation's finished runs, with their totals and examples, the latest first",
        querystring: destinationQuery.extend({
          limit: z.coerce.number().int().min(1).max(1000).default(100),
        }),
        response: { 200: reconciliationList, ...refusals },
      },
    },
    async ({ query }) => listRunsIn((await findDestination(query)).folder, query),
  );

  routes.get(
    '/v1/reconciliations/list',
    {
      schema: {
        summary: "One of a finished run's lists, as a file",
        querystring: destinationQuery.extend({
          run: z.string().max(100),
          list: z
            .enum(DOWNLOADS)
            .describe('`rclone` and `batch` have the keys of the orphans; the rest are JSON Lines.'),
        }),
        response: { 200: z.unknown().describe('The file.'), ...refusals },
      },
    },
    async ({ query }, reply) => {
      const { run, list } = query;
      const file = await openRunFile((await findDestination(query)).folder, run, list);
      if (!file) throw new HttpError(404, `There is no finished run "${run}" with such a list.`);
      return reply
        .type('application/octet-stream')
        .header('Content-Disposition', `attachment; filename="${run}-${RUN_FILES[list]}"`)
        .send(Readable.from(file, { objectMode: false }));
    },
  );
}
