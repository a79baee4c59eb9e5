import { S3Client } from '@aws-sdk/client-s3';
import { getProfileName, parseKnownFiles } from '@smithy/core/config';
import { PermanentError } from '../base/errors.js';
import { parseEndpoint } from './location.js';

export interface S3ClientOptions {
  endpoint?: string;
  profile?: string;
  maxAttempts?: number;
  maxSockets?: number;
}

/** What stores without regions expect. AWS itself redirects from there to a bucket's own region. */
const DEFAULT_REGION = 'us-east-1';
const CONNECT_LIMIT_MS = 10_000;
/** A limit on silence rather than on the whole request, so that a slow line can still carry a large file. */
const SILENCE_LIMIT_MS = 60_000;

const ignore = (): void => {};

/** A client that suits other stores as well as AWS. */
export async function createS3Client(options: S3ClientOptions = {}): Promise<S3Client> {
  const { profile, maxAttempts = 4, maxSockets = 64 } = options;
  const { env } = process;
  // The SDK would take the endpoint from the default profile, whichever one it is told to use.
  const settings = (await parseKnownFiles({ ignoreCache: true }))[getProfileName({ profile })];
  if (profile && !settings)
    throw new PermanentError(
      `There is no AWS profile "${profile}". Add it to ~/.aws/config, or check its name.`,
    );
  const configured = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || settings?.endpoint_url;
  const endpoint = options.endpoint ?? (env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true' ? '' : configured);
  const agent = { keepAlive: true, maxSockets };

  return new S3Client({
    profile,
    maxAttempts,
    endpoint: endpoint ? parseEndpoint(endpoint) : undefined,
    ignoreConfiguredEndpointUrls: profile !== undefined,
    // Few self-hosted stores have a DNS name for each bucket.
    forcePathStyle: Boolean(endpoint),
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || settings?.region || DEFAULT_REGION,
    followRegionRedirects: true,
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
}
