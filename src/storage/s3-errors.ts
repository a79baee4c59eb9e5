import { messageOf, PermanentError, QuotaError, withAddressAdvice } from '../base/errors.js';

export interface S3Failure extends Error {
  code?: string;
  /** The region that the store expected. */
  Region?: string;
  $response?: { headers: Record<string, string | undefined> };
  $metadata?: { httpStatusCode?: number };
}

/** How stores say that they are full. SeaweedFS says only AccessDenied, and so cannot be told apart. */
const QUOTA_ERRORS: { store: string; code: string; message?: RegExp }[] = [
  { store: 'MinIO', code: 'XMinioAdminBucketQuotaExceeded' },
  { store: 'MinIO', code: 'XMinioStorageFull' },
  { store: 'Ceph', code: 'QuotaExceeded' },
  { store: 'Yandex', code: 'BucketMaxSizeExceeded' },
  { store: 'Yandex', code: 'CloudTotalAliveSizeQuotaExceed' },
  { store: 'Garage', code: 'AccessDenied', message: /quota is reached/i },
  { store: 'Backblaze B2', code: 'AccessDenied', message: /storage cap exceeded/i },
];

export const REFUSED_KEYS = /^(InvalidAccessKeyId|SignatureDoesNotMatch|InvalidToken|ExpiredToken)$/;
export const WRONG_REGION =
  /^(PermanentRedirect|AuthorizationHeaderMalformed|InvalidRegion(Name)?|IllegalLocationConstraintException)$/;
/** From Alibaba OSS, Tencent COS, Volcengine TOS and Huawei OBS. */
export const PATH_STYLE_REFUSED =
  /^(SecondLevelDomainForbidden|PathStyleDomainForbidden|InvalidPathAccess|VirtualHostDomainRequired)$/;

const CHECK_KEYS = 'Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile.';
const CHECK_ENDPOINT = "Check that the endpoint (AWS_ENDPOINT_URL) is the store's S3 address.";

/** Failures that trying again cannot cure, by their code, each with its fix. */
const FIXES: [code: RegExp, fix: string][] = [
  [/^(NoSuchBucket|InvalidBucketName)$/, "Create the bucket, or check its name and the store's endpoint."],
  [
    /^CredentialsProviderError$/,
    'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile that exists. A public bucket needs the option `unsigned` instead.',
  ],
  [REFUSED_KEYS, CHECK_KEYS],
  [
    /^(AccessDenied|AllAccessDisabled)$/,
    'Grant these credentials that permission. (A store also says this of a Requester Pays bucket, of one that the AccountId does not own, and of a full SeaweedFS bucket.)',
  ],
  [WRONG_REGION, "Give the bucket's region in the option `region`, the profile or AWS_REGION."],
  [PATH_STYLE_REFUSED, 'Set the option `addressing` to virtual, and give the endpoint by its host name.'],
  [/^RequestTimeTooSkewed$/, "Set this machine's clock right."],
  [
    /^InvalidObjectState$/,
    'The file is archived. Restore it, and keep lifecycle rules off the newest reports.',
  ],
  [/^EntityTooLarge$/, 'Lower the size limit of files.'],
  [/^BadDigest$/, 'The file has changed since it was written. Check its storage, and run the job again.'],
  [/^KMS\.(?!Throttling|KMSInternal)/, 'Check the KMS key, and that these credentials may use it.'],
  [/^(EPROTO|ERR_INVALID_URL|EndpointError)$/, CHECK_ENDPOINT],
  [
    /CERT|^UNABLE_TO_VERIFY/,
    "Check the endpoint, or name the store's certificate authority in NODE_EXTRA_CA_CERTS.",
  ],
];

/** Codes that come with a 4xx status though they pass. */
const PASSING = /Timeout|Throttl|SlowDown|TooMany|OperationAborted|IncompleteBody|Conflict/;
const PASSING_STATUSES = [408, 409, 429, 499];

/**
 * Turns a failure of the SDK into a QuotaError, a PermanentError, or a plain Error that is worth retrying.
 * `action` completes "Cannot ...", as in "list s3://bucket". The original is not kept as the cause, because
 * a store's answer may quote the access key.
 */
export function translateS3Error(error: unknown, action: string): unknown {
  if (!(error instanceof Error) || error instanceof PermanentError || error.name === 'AbortError')
    return error;
  const { name, code = name, $metadata } = error as S3Failure;
  const status = $metadata?.httpStatusCode ?? 0;
  // What is not S3's XML, such as a proxy's page of HTML, yields only a parser's complaint.
  const isUnreadable = /Deserialization error|^Unknown(Error)?$/.test(error.message);
  const [said = ''] = messageOf(error).split('\n');
  const reason = isUnreadable ? `HTTP status ${status}` : said.includes(code) ? said : `${code}: ${said}`;
  const failure = `Cannot ${action} (${reason.replace(/^Error: |\.$/g, '')}).`;

  if (
    status === 507 ||
    QUOTA_ERRORS.some((quota) => quota.code === code && (quota.message?.test(error.message) ?? true))
  )
    return new QuotaError(`${failure} The store is over quota: raise the quota or free some space.`);
  const fix = FIXES.find(([pattern]) => pattern.test(code))?.[1];
  if (fix) return new PermanentError(`${failure} ${fix}`);
  if (status === 501 || code === 'NotImplemented') {
    const advice = /^(write|copy) /.test(action)
      ? '; if you asked for encryption, set it up there first'
      : '';
    return new PermanentError(`${failure} The store lacks this feature${advice}.`);
  }
  if (status >= 300 && status < 500 && !PASSING_STATUSES.includes(status) && !PASSING.test(code))
    return new PermanentError(`${failure} ${status === 401 || status === 403 ? CHECK_KEYS : CHECK_ENDPOINT}`);
  return new Error(withAddressAdvice(failure));
}
