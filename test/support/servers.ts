import { createHash, randomBytes } from 'node:crypto';
import { AwsClient } from 'aws4fetch';
import { inject } from 'vitest';
import { SEARCH_ATTRIBUTES } from '../../src/base/search-attributes.js';
import { ensureDatabase } from '../../src/local/postgres.js';
import { eventually } from './eventually.js';

const KEYWORD = 2;

function uniqueName(): string {
  return `test${randomBytes(6).toString('hex')}`;
}

/** The superuser's URL of a new empty database. */
export function createDatabase(): Promise<string> {
  return ensureDatabase(inject('servers').postgres, uniqueName());
}

/** The variables that lead to a new namespace, which is ready for use. */
export async function createNamespace() {
  const { Connection } = await import('@temporalio/client');
  const address = inject('servers').temporal;
  const namespace = uniqueName();
  const connection = await Connection.connect({ address, connectTimeout: 60_000 });
  try {
    await connection.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
    });
    const searchAttributes = Object.fromEntries(SEARCH_ATTRIBUTES.map((name) => [name, KEYWORD]));
    await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
    // The server knows the attributes only once it has refreshed its cache of namespaces.
    const query = SEARCH_ATTRIBUTES.map((name) => `${name} = ''`).join(' AND ');
    await eventually(() => connection.workflowService.countWorkflowExecutions({ namespace, query }));
  } finally {
    await connection.close();
  }
  return { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace };
}

/** The `host:port` of the shared memcached. */
export function memcachedAddress(): string {
  return inject('servers').memcached;
}

/** The variables that lead to the shared MinIO. The test's own process has them already. */
export function s3Env() {
  return inject('servers').s3;
}

/** The name of a new empty bucket. */
export async function createBucket(): Promise<string> {
  const bucket = uniqueName();
  await putToMinio(`/${bucket}`);
  return bucket;
}

/** MinIO then refuses at once any object of this size or more. 0 lifts the quota. */
export async function setBucketQuota(bucket: string, bytes: number): Promise<void> {
  const quota = { quota: bytes, size: bytes, quotatype: 'hard' };
  await putToMinio(`/minio/admin/v3/set-bucket-quota?bucket=${bucket}`, JSON.stringify(quota));
}

/** A signed request, which reaches MinIO's admin API as well as S3. */
async function putToMinio(path: string, body = ''): Promise<void> {
  const env = s3Env();
  const client = new AwsClient({
    accessKeyId: env.AWS_ACCESS_KEY_ID,
    secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
    region: env.AWS_REGION,
    service: 's3',
  });
  const headers = { 'X-Amz-Content-Sha256': createHash('sha256').update(body).digest('hex') };
  const response = await client.fetch(env.AWS_ENDPOINT_URL + path, { method: 'PUT', headers, body });
  if (!response.ok) throw new Error(`PUT ${path}: ${await response.text()}`);
}
