import { randomUUID } from 'node:crypto';
import { PutBucketVersioningCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { pageLister } from '../../src/storage/listing/list-page.js';
import { createBucket, s3Env } from '../support/index.js';

const keysIn = (folder) => Array.from({ length: 10 }, (_, i) => `${folder}/é ${i}`);
const KEYS = [...keysIn('logs-1'), ...keysIn('logs'), 'z'];

/** A stand-in for a restart or a long pause: the bookmark names a cache that MinIO does not have. */
function withLostCache(bookmark, encoding) {
  const marker = Buffer.from(bookmark.token, encoding).toString();
  const token = Buffer.from(marker.replace(/,id:[^,]+/, `,id:${randomUUID()}`)).toString(encoding);
  return { ...bookmark, token };
}

test.each([false, true])(
  'a listing goes on to its end though MinIO keeps losing its cache (all versions: %s)',
  async (allVersions) => {
    const env = s3Env();
    const client = new S3Client({
      endpoint: env.AWS_ENDPOINT_URL,
      region: env.AWS_REGION,
      forcePathStyle: true,
      credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
    });
    const Bucket = await createBucket();
    if (allVersions)
      await client.send(
        new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }),
      );
    const written = allVersions ? [...KEYS, ...keysIn('logs').slice(3, 8)] : KEYS;
    for (const Key of written) await client.send(new PutObjectCommand({ Bucket, Key, Body: 'x' }));

    const list = pageLister({
      send: (command) => client.send(command),
      bucket: Bucket,
      prefix: '',
      allVersions,
      pageSize: 2,
    });
    const listed = [];
    let bookmark;
    do {
      const { entries, next } = await list({ bookmark });
      listed.push(...entries.keys());
      bookmark = next && withLostCache(next, allVersions ? 'utf8' : 'base64');
    } while (bookmark);
    expect(listed).toEqual(written.toSorted());
  },
);
