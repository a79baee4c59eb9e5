// Checks Signature Version 4 by signing the same request again, with AWS's own signer.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Hash } from '@smithy/core/serde';
import { SignatureV4 } from '@smithy/signature-v4';
import { parseTimestamp } from '../../base/timestamps.js';
import type { AccessKey } from './keys.js';
import { MAX_SKEW_MINUTES } from './limits.js';
import { S3Error } from './s3-error.js';

export interface SignedRequest {
  method: string;
  /** As it was sent, not decoded. */
  path: string;
  query: Record<string, string | string[]>;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const AUTHORIZATION =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d{8}\/([^/]*)\/s3\/aws4_request, *SignedHeaders=([a-z\d;_-]+), *Signature=([\da-f]{64})$/;

/** The key that signed the request. Any region will do. */
export async function authenticate(request: SignedRequest, keys: Map<string, AccessKey>): Promise<AccessKey> {
  const { authorization } = request.headers;
  if (keys.size === 0)
    throw new S3Error(
      'AccessDenied',
      'The server has no keys. Give it STOCKTAKE_ACCESS_KEY_ID and STOCKTAKE_SECRET_ACCESS_KEY.',
    );
  if (!authorization) throw new S3Error('AccessDenied', 'Sign the request, in its Authorization header.');
  const [, accessKeyId = '', region = '', list = '', signature] = AUTHORIZATION.exec(authorization) ?? [];
  const signed = list.split(';');
  if (!signature || !signed.includes('host'))
    throw new S3Error(
      'AuthorizationHeaderMalformed',
      'Sign with Signature Version 4, for s3, and include Host.',
    );
  const key = keys.get(accessKeyId);
  if (!key) throw new S3Error('InvalidAccessKeyId', 'The server has no key of this id.');

  const signer = new SignatureV4({
    credentials: { accessKeyId, secretAccessKey: key.secret },
    region: region || 'us-east-1',
    service: 's3',
    sha256: Hash.bind(null, 'sha256'),
    uriEscapePath: false,
    applyChecksum: false,
  });
  const headers = Object.fromEntries(signed.map((name) => [name, `${request.headers[name] ?? ''}`]));
  const again = await signer.sign(
    { ...request, headers, protocol: 'http:', hostname: '' },
    { signingDate: signingDateOf(request.headers), signableHeaders: new Set(signed) },
  );
  if (!timingSafeEqual(Buffer.from(signature), Buffer.from(`${again.headers.authorization}`.slice(-64))))
    throw new S3Error(
      'SignatureDoesNotMatch',
      'The signature is wrong. Check the secret key, and that a proxy passes Host on unchanged.',
    );
  checkBody(request);
  return key;
}

function signingDateOf(headers: IncomingHttpHeaders): Date {
  const time = parseTimestamp(`${headers['x-amz-date']}`);
  if (time === undefined) throw new S3Error('AccessDenied', 'Send X-Amz-Date, as in 20270102T150405Z.');
  if (Math.abs(time - Date.now()) > MAX_SKEW_MINUTES * 60_000)
    throw new S3Error(
      'RequestTimeTooSkewed',
      `The request's time is more than ${MAX_SKEW_MINUTES} minutes from the server's.`,
    );
  return new Date(time);
}

/** The signature covers the hash that a header claims for the body, and not the body itself. */
function checkBody({ headers, body }: SignedRequest): void {
  const { 'x-amz-content-sha256': sha256 = 'UNSIGNED-PAYLOAD', 'content-md5': md5 } = headers;
  if (sha256 !== 'UNSIGNED-PAYLOAD' && sha256 !== createHash('sha256').update(body).digest('hex'))
    throw new S3Error('XAmzContentSHA256Mismatch', 'The body is not the one that was signed.');
  if (md5 !== undefined && md5 !== createHash('md5').update(body).digest('base64'))
    throw new S3Error('BadDigest', 'The body does not match Content-MD5.');
}
