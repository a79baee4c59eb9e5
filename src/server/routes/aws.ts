import type { IncomingMessage } from 'node:http';
import type { FastifyInstance } from 'fastify';
import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Settings } from '../../settings/settings.js';
import { bucketOf, checkBucketInSource } from '../aws/bucket.js';
import { accessKeysOf, checkMayInventory } from '../aws/keys.js';
import { MAX_BODY_BYTES } from '../aws/limits.js';
import { perform } from '../aws/operations.js';
import { S3Error, toS3Error } from '../aws/s3-error.js';
import { authenticate, type SignedRequest } from '../aws/signature.js';
import { writeDocument } from '../aws/xml.js';
import type { Backends } from '../backends/backends.js';

const ROUTE = '/_s3';

/** S3 tells its operations by the query, and a bucket may have the name of any of our paths. */
export function routeS3Requests({ url = '/', headers }: IncomingMessage): string {
  const query = url.replace(/^[^?]*/, '');
  return /[?&]inventory(=|&|$)/.test(query) || headers.authorization?.startsWith('AWS') ? ROUTE + query : url;
}

export function addAwsRoutes(
  app: FastifyInstance,
  settings: Settings,
  backends: Backends,
  log: Logger,
): void {
  const keys = accessKeysOf(settings);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
  app.setErrorHandler((error, _, reply) => {
    const { statusCode, code, message } = toS3Error(error);
    if (statusCode === 503) log.warn({ route: 'inventory API' }, messageOf(error));
    reply.code(statusCode).type('application/xml');
    return writeDocument('Error', { Code: code, Message: message });
  });

  app.all<{ Querystring: SignedRequest['query']; Body?: Buffer }>(
    ROUTE,
    { bodyLimit: MAX_BODY_BYTES, schema: { hide: true } },
    async ({ method, originalUrl, query, headers, hostname, body = Buffer.alloc(0) }, reply) => {
      const path = originalUrl.replace(/\?.*/s, '');
      const key = await authenticate({ method, path, query, headers, body }, keys);
      if (query.inventory === undefined || !['GET', 'PUT', 'DELETE'].includes(method))
        throw new S3Error('NotImplemented', 'Of the S3 API, this server has only inventory configurations.');
      const bucket = bucketOf(path, hostname, settings.s3Domain);
      checkMayInventory(key, bucket);
      const [id, continuationToken] = [query.id?.toString(), query['continuation-token']?.toString()];
      const checkBucket = (): Promise<void> => checkBucketInSource(settings, key, bucket);
      const call = { method, key, bucket, id, continuationToken, body, checkBucket };
      const { status, xml } = await perform(call, backends.withTemporal);
      return reply.code(status).type('application/xml').send(xml);
    },
  );
}
