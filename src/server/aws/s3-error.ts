import { ConfigurationError, InvalidConfigurationError } from '../../inventory/job/configuration.js';
import { MAX_BODY_BYTES } from './limits.js';

const STATUSES = {
  AuthorizationHeaderMalformed: 400,
  BadDigest: 400,
  InvalidArgument: 400,
  InvalidBucketName: 400,
  InvalidRequest: 400,
  MalformedXML: 400,
  MaxMessageLengthExceeded: 400,
  TooManyConfigurations: 400,
  XAmzContentSHA256Mismatch: 400,
  AccessDenied: 403,
  InvalidAccessKeyId: 403,
  RequestTimeTooSkewed: 403,
  SignatureDoesNotMatch: 403,
  NoSuchBucket: 404,
  NoSuchConfiguration: 404,
  NotImplemented: 501,
  ServiceUnavailable: 503,
};

/** A refusal under S3's own name for it. */
export class S3Error extends Error {
  readonly code: keyof typeof STATUSES;
  readonly statusCode: number;

  constructor(code: keyof typeof STATUSES, message: string) {
    super(message);
    this.code = code;
    this.statusCode = STATUSES[code];
  }
}

export function toS3Error(error: unknown): S3Error {
  if (error instanceof S3Error) return error;
  if (error instanceof ConfigurationError || error instanceof InvalidConfigurationError)
    return new S3Error(error.code, error.message);
  const { statusCode = 503, message } = error as Error & { statusCode?: number };
  if (statusCode === 413)
    return new S3Error('MaxMessageLengthExceeded', `A body has at most ${MAX_BODY_BYTES} bytes.`);
  if (statusCode < 500) return new S3Error('InvalidRequest', message);
  // The caller may be a store's customer, who has no business with our addresses.
  return new S3Error(
    'ServiceUnavailable',
    "Configurations cannot be reached now. The server's log says why.",
  );
}
