import { finished } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import type { Intake } from '../backends/intake.js';
import { HttpError } from '../http/http-error.js';
import { checkBatches, checkEvents, identityOf, parseValues } from './event-body.js';
import { accepted, eventList, idempotencyHeader, refusals } from './schemas.js';

const MAX_BODY_MIB = 4;
/** A page of another site can send none of these without asking first, and it is never told yes. */
const JSON_TYPES = /^application\/(x-)?(json|ndjson|jsonl|jsonlines|json-lines)\s*(;|$)/i;

/** What the events token may do. */
export function addSendRoutes(app: FastifyInstance, intake: Intake): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(JSON_TYPES, { parseAs: 'buffer' }, (_, bytes, done) => done(null, bytes));
  async function preValidation(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const bytes = request.body as Buffer;
    finished(reply.raw, intake.hold(bytes.length));
    request.body = parseValues(bytes);
  }
  const options = { bodyLimit: MAX_BODY_MIB * 2 ** 20, onRequest: checkHeaders, preValidation };

  app.withTypeProvider<ZodTypeProvider>().post(
    '/v1/events',
    {
      ...options,
      // The body's schema is for the document. checkEvents is the one check of an event, and far faster.
      validatorCompiler: (route) =>
        route.httpPart === 'body' ? () => true : (app.validatorCompiler?.(route) as () => true),
      schema: {
        summary: 'Count events',
        description: 'All of them are counted, or none. The body is a JSON array or JSON Lines.',
        security: [{ eventsToken: [] }],
        consumes: ['application/json', 'application/x-ndjson'],
        headers: idempotencyHeader,
        querystring: z.strictObject({
          wait: z.enum(['true', 'false']).optional().describe('With false, the answer comes at once.'),
        }),
        body: eventList,
        response: {
          200: accepted.describe('The events are durable.'),
          202: accepted.describe("The events are in the server's memory (wait=false)."),
          ...refusals,
        },
      },
    },
    async ({ body, query, headers: { 'idempotency-key': key } }, reply) => {
      const events = checkEvents(body);
      const wait = query.wait !== 'false';
      intake.admit(wait);
      const durable = intake.submit({ events, identity: key ? identityOf(key, body, events) : undefined });
      if (wait) await durable;
      // Events that are too large are refused before the next tick. Any other failure is retried.
      else await Promise.race([durable, new Promise(setImmediate)]);
      return reply.code(wait ? 200 : 202).send({ accepted: events.length });
    },
  );

  // These two are between the server and stocktake/client/http.
  app.post<{ Body: unknown[] }>(
    '/v1/batches',
    { ...options, schema: { hide: true } },
    async ({ body }, reply) => {
      const batches = checkBatches(body);
      intake.admit(true);
      await Promise.all(batches.map(intake.submit));
      return reply.code(204).send();
    },
  );
  app.get('/v1/policy', { schema: { hide: true } }, async () => ({ policy: intake.policy() }));
}

async function checkHeaders({ headers }: FastifyRequest): Promise<void> {
  if (!JSON_TYPES.test(headers['content-type'] ?? ''))
    throw new HttpError(415, 'Send "Content-Type: application/json", or application/x-ndjson.');
  if (Number(headers['content-length']) > MAX_BODY_MIB * 2 ** 20)
    throw new HttpError(413, `A request holds at most ${MAX_BODY_MIB} MiB. Send fewer events at a time.`);
}
