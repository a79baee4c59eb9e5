import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';

/** Built from web/. The path holds from both src/ and dist/. */
const ROOT = fileURLToPath(new URL('../../../dist/web/', import.meta.url));

export async function addDashboard(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, { root: ROOT, wildcard: false, cacheControl: false });
  app.get('/inventory', { schema: { hide: true } }, (_, reply) => reply.sendFile('index.html'));
  app.addHook('onSend', async (_, reply) => void reply.header('cache-control', 'private, no-cache'));
}
