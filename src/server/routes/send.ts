import { finished } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { parseTimestamp } from '../../base/timestamps.js';
import type { Relay } from '../backends/relay.js';
import { HttpError } from '../http/http-error.js';
import { checkBatches, checkEvents, identityOf, parseValues } from './event-body.js';
import { accepted, eventHeaders, eventList, refusals } from './schemas.js';

const MAX_BODY_BYTES = 4 * 2 ** 20;
/** How fast a sender's clock may be if it sends no Date. An hour is more likely a wrong zone, which it should hear of. */
const ASSUMED_SKEW_MS = 40 * 60_000;
const GZIP = /^(x-)?gzip$/i;
/** A page of another site can send none of these without asking first, and it is never told yes. */
const JSON_TYPES = /^application\/(x-)?(json|ndjson|jsonl|jsonlines|json-lines)\s*(;|$)/i;

/** What the events token may do. */
export function addSendRoutes(app: FastifyInstance, relay: Relay): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(JSON_TYPES, { parseAs: 'buffer' }, (_, bytes, done) => done(null, bytes));
  async function preValidation(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const sent = request.body as Buffer;
    const bytes = GZIP.test(request.headers['content-encoding'] ?? '') ? inflate(sent) : sent;
    finished(reply.raw, relay.hold(bytes.length));
    request.body = parseValues(bytes);
  }
  const options = { bodyLimit: MAX_BODY_BYTES, onRequest: checkHeaders, preValidation };

  app.withTypeProvider<ZodTypeProvider>().post(
    '/v1/events',
    {
      ...options,
      // The body's schema is for the document. checkEvents is the one check of an event, and far faster.
      validatorCompiler: (route) =>
        route.httpPart === 'body' ? () => true : (app.validatorCompiler?.(route) as () => true),
      schema: {
        summary: 'Count events',
        description:
          'All of them are counted, or none. The body is a JSON array or JSON Lines, and may be gzipped.',
        security: [{ eventsToken: [] }],
        consumes: ['application/json', 'application/x-ndjson'],
        headers: eventHeaders,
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
    async ({ body, query, headers: { 'idempotency-key': key, date } }, reply) => {
      const events = checkEvents(body, parseTimestamp(date ?? '') ?? Date.now() + ASSUMED_SKEW_MS);
      const wait = query.wait !== 'false';
      relay.admit(wait);
      const durable = relay.submit({ events, identity: key ? identityOf(key, body, events) : undefined });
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
      relay.admit(true);
      await Promise.all(batches.map(relay.submit));
      return reply.code(204).send();
    },
  );
  app.get('/v1/policy', { schema: { hide: true } }, async (_, reply) => {
    reply.header('cache-control', 'no-store');
    return { policy: relay.policy(), now: Date.now() };
  });
}

async function checkHeaders({ headers }: FastifyRequest): Promise<void> {
  if (!JSON_TYPES.test(headers['content-type'] ?? ''))
    throw new HttpError(415, 'Send "Content-Type: application/json", or application/x-ndjson.');
  const encoding = headers['content-encoding'] || 'identity';
  if (!GZIP.test(encoding) && !/^identity$/i.test(encoding))
    throw new HttpError(415, 'Send the body as it is, or with "Content-Encoding: gzip".');
  if (Number(headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
}

/** One body at a time, and no further than the limit, so that many small requests cannot fill the memory. */
function inflate(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge();
    throw new HttpError(400, 'The body is not whole gzip, as Content-Encoding says. Nothing was counted.');
  }
}

function tooLarge(): HttpError {
  return new HttpError(
    413,
    `A request holds at most ${MAX_BODY_BYTES / 2 ** 20} MiB, uncompressed. Send fewer events at a time.`,
  );
}
