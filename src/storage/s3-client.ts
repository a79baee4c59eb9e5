import { S3Client } from '@aws-sdk/client-s3';
import type { S3Options } from './s3-options.js';
import { resolveS3Options } from './s3-profile.js';

const CONNECT_LIMIT_MS = 10_000;
/** A limit on silence rather than on the whole request, so that a slow line can still carry a large file. */
const SILENCE_LIMIT_MS = 60_000;
/** The SDK has no switch for this, and would look for credentials even if nothing were signed with them. */
const UNSIGNED = {
  credentials: { accessKeyId: '', secretAccessKey: '' },
  signer: { sign: async <Request>(request: Request) => request },
};

const ignore = (): void => {};

/** A client that suits other stores as well as AWS. */
export async function createS3Client(options: S3Options = {}, maxAttempts?: number): Promise<S3Client> {
  const { profile, unsigned, requesterPays } = options;
  const { endpoint, region, addressing } = await resolveS3Options(options);
  // Callers limit how many requests they have in flight.
  const agent = { keepAlive: true, maxSockets: Infinity };

  const client = new S3Client({
    profile,
    maxAttempts,
    endpoint,
    region,
    ignoreConfiguredEndpointUrls: profile !== undefined,
    // Few self-hosted stores have a DNS name for each bucket.
    forcePathStyle: addressing === 'auto' ? endpoint !== undefined : addressing === 'path',
    ...(unsigned && UNSIGNED),
    // It would warn about a profile beside keys in the environment, which is how two stores are used at once.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    // The SDK's own checksums break R2, B2 and others. Uploads carry Content-MD5 instead.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: {
      connectionTimeout: CONNECT_LIMIT_MS,
      socketTimeout: SILENCE_LIMIT_MS,
      httpAgent: agent,
      httpsAgent: agent,
    },
  });
  client.middlewareStack.add(
    (next) => (args) => {
      const { query, headers } = args.request as Record<'query' | 'headers', Record<string, string>>;
      // The SDK's name for the operation. AWS does not need it, and Google Cloud Storage refuses it.
      delete query['x-id'];
      if (requesterPays) headers['x-amz-request-payer'] = 'requester';
      return next(args);
    },
    { step: 'build' },
  );
  return client;
}
