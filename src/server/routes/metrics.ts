import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import type { Relay } from '../backends/relay.js';

/** How many answers have had each status. */
type Answers = Map<number, number>;

export function countAnswers(app: FastifyInstance): Answers {
  // Prometheus sees no increase in a counter that first appears above zero, so those that alerts use start at it.
  const answers: Answers = new Map([200, 429, 500, 503].map((status) => [status, 0]));
  app.addHook('onResponse', (_, { statusCode }, done) => {
    answers.set(statusCode, (answers.get(statusCode) ?? 0) + 1);
    done();
  });
  return answers;
}

export function addMetricsRoute(app: FastifyInstance, relay: Relay, answers: Answers): void {
  // A server that nobody scrapes neither loads the library nor measures itself.
  let opening: Promise<Registry> | undefined;
  app.get('/metrics', { schema: { hide: true } }, async (_, reply) => {
    opening ??= openRegistry(relay, answers);
    const registry = await opening;
    return reply.type(registry.contentType).send(await registry.metrics());
  });
}

async function openRegistry(relay: Relay, answers: Answers): Promise<Registry> {
  const { Counter, collectDefaultMetrics, Gauge, Registry } = await import('prom-client');
  const register = new Registry();
  collectDefaultMetrics({ register });
  const named = (name: string, help: string) => ({
    name: `stocktake_server_${name}`,
    help,
    registers: [register],
  });
  new Counter({
    ...named('answers_total', 'HTTP answers, by status.'),
    labelNames: ['status'],
    collect() {
      this.reset();
      for (const [status, count] of answers) this.inc({ status }, count);
    },
  });
  new Counter({
    ...named('events_total', 'Events that were delivered to Temporal, or dropped for want of room.'),
    labelNames: ['outcome'],
    collect() {
      this.reset();
      for (const outcome of ['delivered', 'dropped'] as const) this.inc({ outcome }, relay.stats()[outcome]);
    },
  });
  new Gauge({
    ...named('pending_events', 'Events that the server holds, and that Temporal does not have yet.'),
    collect() {
      this.set(relay.stats().pending);
    },
  });
  return register;
}
