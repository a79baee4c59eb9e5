import type { FastifyInstance, FastifyReply } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import type { OpenReporting } from '../../client/reporting.js';
import { scopeOf } from '../../counters/query/scope.js';
import {
  type Answer,
  type CountsQuery,
  type NameKind,
  PERIODS,
  type Period,
} from '../../counters/query/types.js';
import { countRow, foundName, refusals, watchedEvent, watchlist } from './schemas.js';

const MAX_ROWS = 10_000;
const MAX_SEARCH_LENGTH = 2048;
const MAX_DAYS: Partial<Record<Period, number>> = { slice: 32, hour: 400 };

const rows = z.coerce.number().int().min(1).max(MAX_ROWS).optional();
const filter = z.strictObject({
  user: z.string().optional(),
  action: z.string().optional(),
  actionPrefix: z.string().optional().describe('Only the actions that begin with this text.'),
  since: z.string().optional().describe('Included: 2027-01-02, 24h, today, Unix time or ISO 8601.'),
  until: z.string().optional().describe('Not included.'),
  tz: z.string().optional().describe('The time zone, such as Europe/Berlin. By default, UTC.'),
});

export function addCounterRoutes(app: FastifyInstance, reporting: () => Promise<OpenReporting>): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();
  routes.get(
    '/v1/counts',
    {
      schema: {
        summary: 'Totals, top N and time series, open slices included',
        querystring: filter.extend({
          by: z.enum(['user', 'action', 'user,action', 'action,user']).optional(),
          every: z.enum(PERIODS).optional(),
          fill: z
            .stringbool()
            .optional()
            .describe('With `every`: `true` for a row of zeros in each period that has no events.'),
          top: rows.describe('Only the largest rows; with `by` and `every`, of each period.'),
        }),
        response: { 200: z.array(countRow), ...refusals },
      },
    },
    async ({ query }, reply) => {
      const wanted = { ...query, by: query.by?.split(',') as NameKind[] | undefined };
      checkRange(wanted);
      return withPartialHeader(reply, await (await reporting()).counts(wanted));
    },
  );

  routes.get(
    '/v1/events',
    {
      schema: {
        summary: 'The latest events of watched users and actions, oldest first',
        querystring: filter.extend({
          limit: rows.describe('By default, 1,000.'),
          offset: z.coerce.number().int().min(0).optional().describe('How many of the latest to pass over.'),
        }),
        response: { 200: z.array(watchedEvent), ...refusals },
      },
    },
    async ({ query }, reply) => withPartialHeader(reply, await (await reporting()).events(query)),
  );

  routes.get(
    '/v1/names',
    {
      schema: {
        summary: 'Users and actions whose names hold a text, in any case, the closest first',
        querystring: z.strictObject({
          containing: z.string().min(1).max(MAX_SEARCH_LENGTH),
          limit: z.coerce.number().int().min(1).max(100).default(10).describe('Of each kind.'),
        }),
        response: { 200: z.array(foundName), ...refusals },
      },
    },
    async ({ query: { containing, limit } }, reply) =>
      withPartialHeader(reply, await (await reporting()).searchNames(containing, limit)),
  );

  routes.get(
    '/v1/watchlist',
    { schema: { summary: 'The watched users and actions', response: { 200: watchlist, ...refusals } } },
    async () => (await reporting()).watchlist.list(),
  );
}

/** An empty answer has no row to carry the mark. */
function withPartialHeader<Row>(reply: FastifyReply, rows: Answer<Row>): Row[] {
  if (rows.partial) reply.header('Stocktake-Partial', 'true');
  return rows;
}

function checkRange(query: CountsQuery): void {
  const days = query.every && MAX_DAYS[query.every];
  const [since, until] = scopeOf(query).span;
  if (days && Math.floor((Math.min(until, Date.now()) - since) / 86_400_000) > days)
    throw new UsageError(
      `A series by ${query.every} covers at most ${days} days. Give a later "since", or a longer period.`,
    );
}
