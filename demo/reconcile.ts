import { rm } from 'node:fs/promises';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import type { S3Env } from '../src/local/index.js';
import { ensureDatabase } from '../src/local/postgres.js';
import { sql } from '../test/support/sharded-layout.js';
import { SUPABASE_TABLES } from '../test/support/supabase-store.js';
import { showAndRun } from './command.js';

const PHOTOS = 40;
const BODY = 'a made-up photo';

export async function demoReconcile(server: string, s3Env: S3Env): Promise<void> {
  console.log(
    `\nBuilding a Supabase project of ${PHOTOS} photos. Two are lost, and three old versions were never removed...`,
  );
  const source = new URL(await ensureDatabase(server, 'supabase'));
  await sql(
    source.href,
    `${SUPABASE_TABLES};
     INSERT INTO storage.buckets VALUES ('photos', 'photos');
     INSERT INTO storage.objects (bucket_id, name, version, metadata)
     SELECT 'photos', 'IMG_' || n || '.jpg', 'v2', '{"size": ${BODY.length}}' FROM generate_series(1, ${PHOTOS}) n`,
  );
  const s3 = new S3Client({
    endpoint: s3Env.AWS_ENDPOINT_URL,
    region: s3Env.AWS_REGION,
    credentials: { accessKeyId: s3Env.AWS_ACCESS_KEY_ID, secretAccessKey: s3Env.AWS_SECRET_ACCESS_KEY },
    forcePathStyle: true,
  });
  await s3.send(new CreateBucketCommand({ Bucket: 'demo' }));
  const put = (photo: number, version: string) =>
    s3.send(
      new PutObjectCommand({ Bucket: 'demo', Key: `tenant/photos/IMG_${photo}.jpg/${version}`, Body: BODY }),
    );
  const kept = Array.from({ length: PHOTOS - 2 }, (_, index) => put(index + 1, 'v2'));
  await Promise.all([...kept, ...[7, 12, 30].map((photo) => put(photo, 'v1'))]);
  s3.destroy();
  await rm('reconcile/demo', { recursive: true, force: true });

  const env = { ...s3Env, PGPASSWORD: decodeURIComponent(source.password) };
  source.password = '';
  await showAndRun(
    ['reconcile', '--source', source.href, '--with', 's3://demo/tenant', '--grace', '0s'],
    env,
  );
}
