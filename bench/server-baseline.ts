// The most that the framework could do: parse each body and discard it.
import { fastify } from 'fastify';

await fastify()
  .post('/v1/events', async ({ body }) => ({ accepted: (body as unknown[]).length }))
  .listen({ host: '127.0.0.1', port: Number(process.argv[2]) });
