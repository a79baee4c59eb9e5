import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import helmet from '@fastify/helmet';
import fastifyStatic from '@fastify/static';
import swagger from '@fastify/swagger';
import { type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { jsonSchemaTransform, validatorCompiler } from 'fastify-type-provider-zod';
import type { Logger } from '../base/log.js';
import type { Settings } from '../settings/settings.js';
import type { Backends } from './backends/backends.js';
import type { Guards } from './http/access.js';
import { HttpError, toHttpError } from './http/http-error.js';
import { addAwsRoutes, routeS3Requests } from './routes/aws.js';
import { addConfigurationRoutes } from './routes/configurations.js';
import { addCounterRoutes } from './routes/counters.js';
import { addJobRoutes, linkRunsTo } from './routes/jobs.js';
import { addMetricsRoute, countAnswers } from './routes/metrics.js';
import { addReconciliationRoutes } from './routes/reconciliations.js';
import { addReportRoutes } from './routes/reports.js';
import { refusals, type ServerInfo, serverInfo } from './routes/schemas.js';
import { addSendRoutes } from './routes/send.js';

const { version } = createRequire(import.meta.url)('../../package.json');

/** Built from web/. The path holds from both src/ and dist/. */
const DASHBOARD = fileURLToPath(new URL('../../dist/web/', import.meta.url));

const BROWSER_RULES = {
  contentSecurityPolicy: {
    useDefaults: false,
    directives: {
      'default-src': ["'none'"],
      'script-src': ["'self'"],
      'style-src': ["'self'"],
      'img-src': ["'self'"],
      'connect-src': ["'self'"],
      'form-action': ["'self'"],
      'base-uri': ["'none'"],
      'frame-ancestors': ["'none'"],
      'require-trusted-types-for': ["'script'"],
    },
  },
  // TLS is the business of the proxy in front, and so is the promise to keep it.
  strictTransportSecurity: false,
};

/** Every route, each behind the guard of its kind. */
export async function createApp(
  settings: Settings,
  guards: Guards,
  backends: Backends,
  log: Logger,
): Promise<FastifyInstance> {
  const app = fastify({
    rewriteUrl: routeS3Requests,
    // While the server stops it can still count, and its answers close their connections.
    return503OnClosing: false,
    requestTimeout: 60_000,
    schemaErrorFormatter: (errors) =>
      new Error(
        errors
          .map(({ instancePath, message }) =>
            instancePath ? `"${instancePath.slice(1)}": ${message}.` : `${message}.`,
          )
          .join(' '),
      ),
    // Room for the longest action's name in a query.
    http: { maxHeaderSize: 128 * 1024 },
  });
  app.addHook('preClose', backends.interrupt);
  const answers = countAnswers(app);
  app.setValidatorCompiler(validatorCompiler);
  app.setSerializerCompiler(() => JSON.stringify);
  app.setErrorHandler((error, request, reply) => refuse(toHttpError(error), request, reply, log));
  app.setNotFoundHandler(() => {
    throw new HttpError(404, 'There is nothing here. /openapi.json lists what there is.');
  });
  await app.register(swagger, {
    transform: jsonSchemaTransform,
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Stocktake', version },
      security: [{ readToken: [] }],
      components: {
        securitySchemes: {
          eventsToken: { type: 'http', scheme: 'bearer' },
          readToken: { type: 'http', scheme: 'bearer' },
        },
      },
    },
  });

  app.get('/healthz', { schema: { summary: 'Whether the server is up', security: [] } }, () => ({
    status: 'ok',
  }));
  app.get('/openapi.json', { schema: { hide: true } }, () => app.swagger());

  await app.register(async (sending) => {
    sending.addHook('onRequest', guards.send);
    addSendRoutes(sending, backends.relay);
  });

  await app.register(async (aws) => addAwsRoutes(aws, settings, backends, log));

  await app.register(async (browsable) => {
    await browsable.register(helmet, BROWSER_RULES);
    await browsable.register(async (pages) => addDashboard(pages.addHook('onRequest', guards.page)));
    await browsable.register(async (reading) => {
      reading.addHook('onRequest', guards.read);
      reading.addHook('onSend', async (_, reply) => void reply.header('cache-control', 'no-store'));
      reading.get(
        '/v1/info',
        { schema: { summary: 'How the server is set up', response: { 200: serverInfo, ...refusals } } },
        (): ServerInfo => ({
          counters: settings.databaseUrl !== undefined,
          needsEventsToken: settings.readToken !== undefined,
          sliceSeconds: (backends.relay.policy() ?? settings).sliceSeconds,
        }),
      );
      addMetricsRoute(reading, backends.relay, answers);
      addCounterRoutes(reading, backends.reporting);
      const linked = linkRunsTo(settings.temporalUi);
      addJobRoutes(reading, backends, linked);
      addConfigurationRoutes(reading, backends, linked);
      addReportRoutes(reading, backends);
      addReconciliationRoutes(reading, backends);
    });
  });
  return app;
}

async function addDashboard(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, { root: DASHBOARD, wildcard: false, cacheControl: false });
  for (const path of ['/inventory', '/reconciliations'])
    app.get(path, { schema: { hide: true } }, (_, reply) => reply.sendFile('index.html'));
  app.addHook('onSend', async (_, reply) => void reply.header('cache-control', 'private, no-cache'));
}

function refuse(
  { statusCode, message, details }: HttpError,
  { method, routeOptions }: FastifyRequest,
  reply: FastifyReply,
  log: Logger,
): FastifyReply {
  // A browser asks for a password only when it is offered Basic.
  if (statusCode === 401)
    reply.header('www-authenticate', `${method === 'POST' ? 'Bearer' : 'Basic'} realm="Stocktake"`);
  if (statusCode === 429 || statusCode === 503) reply.header('retry-after', 1);
  // The producer reports an outage once, rather than for each sender that meets it.
  if (statusCode >= 500 && method !== 'POST') log.warn({ route: routeOptions.url }, message);
  return reply.code(statusCode).send({ error: message, ...details });
}
