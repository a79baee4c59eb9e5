import { readdirSync } from 'node:fs';
import {
  CreateMultipartUploadCommand,
  PutBucketVersioningCommand,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { beforeAll, expect, test } from 'vitest';
import { diskUsage } from '../../src/client/library.js';
import { createBucket, createDatabase, eventually, s3Env, stocktake, tempDir } from '../support/index.js';
import { folderOrder, startStandIn } from '../support/s3-stand-in.js';
import { addFilledBucket, createShardedStore, sql } from '../support/sharded-store.js';

const OBJECTS = { 'top.txt': 1, 'logs/a/1': 10, 'logs/a/2': 20, 'logs/b/1': 300, '=cmd/x': 4000 };
let Bucket, store;

/** Each call's working, data, cache and temporary directories are one new directory, unless it is given. */
function du(args: string[], dir = tempDir()) {
  const env = {
    ...s3Env(),
    TMPDIR: dir,
    STOCKTAKE_DATA_DIR: dir,
    XDG_CACHE_HOME: dir,
    NODE_DISABLE_COMPILE_CACHE: '1',
  };
  return stocktake(['du', ...args], { cwd: dir, env });
}

beforeAll(async () => {
  [Bucket, store] = await Promise.all([createBucket(), createShardedStore(2)]);
  await addFilledBucket(store, 'media', 4000, 16);
  await addFilledBucket(store, 'other', 1, 1);
  const s3 = new S3Client({ forcePathStyle: true });
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  for (const [Key, size] of [['top.txt', 50_000], ...Object.entries(OBJECTS)])
    await s3.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.alloc(size) }));
  for (const [Key, sizes] of Object.entries({
    'logs/big + é': [700, 70],
    'video/big': [7],
    'video/empty': [],
  })) {
    const { UploadId } = await s3.send(new CreateMultipartUploadCommand({ Bucket, Key }));
    for (const [index, size] of sizes.entries())
      await s3.send(
        new UploadPartCommand({ Bucket, Key, UploadId, PartNumber: index + 1, Body: Buffer.alloc(size) }),
      );
  }
});

test("it tells where a bucket's bytes are, and what its listing hides, and leaves nothing", async () => {
  const dir = tempDir();
  const { exitCode, stdout, stderr } = await du([`s3://${Bucket}`], dir);
  expect(exitCode, stderr).toBe(0);
  expect(stdout).toContain('5 objects, 4.23 KiB');
  expect(stdout).toMatch(/^logs\/ +3 +330 B/m);
  expect(stdout).toMatch(/uploads: at least 3, with 777 B .*MinIO lists at most/s);
  expect(stderr).toContain('add --versions all');
  expect(readdirSync(dir)).toEqual([]);
});

test('a prefix limits the objects and the uploads, although MinIO lists none under a prefix', async () => {
  const usage = JSON.parse((await du([`s3://${Bucket}/logs/`, '--json', '--price', '1024'])).stdout);
  expect(usage).toMatchObject({
    objects: 3,
    monthlyCost: expect.closeTo(330 / 2 ** 20, 10),
    byPrefix: [
      { name: 'logs/b/', bytes: 300 },
      { name: 'logs/a/', bytes: 30 },
    ],
    uploads: { count: 1, bytes: 770, complete: false, byAge: [{ name: 'under 1 day', count: 1 }] },
  });
  expect(usage).not.toHaveProperty('manifest');
});

test('its CSV has old versions and uploads, and no formula', async () => {
  const { stdout } = await du([`s3://${Bucket}`, '--csv', '--versions', 'all']);
  for (const row of ["prefix,'=cmd/,1,4000,", 'versions,old,1,50000,', 'uploads,,3,777,'])
    expect(stdout).toContain(row);
});

test("an empty bucket has no objects, and MinIO's silence about uploads is not taken for none", async () => {
  expect(await diskUsage(`s3://${await createBucket()}`)).toMatchObject({
    objects: 0,
    bytes: 0,
    uploads: { count: null, note: expect.stringContaining('since it last started') },
  });
});

test('a store that lists out of order is read again, and each object counts once', async ({
  onTestFinished,
}) => {
  const keys = Array.from({ length: 300 }, (_, n) => [`d${n}/x`, `d${n}.txt`, `d${n}-y/z`])
    .flat()
    .sort(folderOrder);
  const standIn = await startStandIn({ keys, compare: folderOrder, pageSize: 20 });
  onTestFinished(standIn.stop);
  const usage = await diskUsage('s3://bucket', { endpoint: standIn.env.AWS_ENDPOINT_URL });
  expect(usage).toMatchObject({
    objects: 900,
    uploads: { count: null, note: 'The store does not list them.' },
  });
});

test('it waits for a chunk that is moving, and gives up on one that never settles', async () => {
  const moving = await createShardedStore(2);
  await addFilledBucket(moving, 'media', 500, 4);
  const mark = (is: boolean) => sql(moving.shardUrls[0], `UPDATE s3db.chunks SET moving = ${is}`);
  await mark(true);
  await expect(diskUsage(moving.url, { settings: { waitSeconds: 1 } })).rejects.toThrow(
    'Finish or undo the move',
  );
  const onProgress = (text: string) => text.includes('a chunk to settle') && void mark(false);
  const sums = await Promise.all(
    moving.shardUrls.map((url) => sql(url, 'SELECT sum(size)::float8 FROM s3db.objects')),
  );
  expect(await diskUsage(moving.url, { onProgress })).toMatchObject({
    objects: 500,
    bytes: sums[0][0].sum + sums[1][0].sum,
  });
});

test('a table with nothing but keys has counts and no sizes', async () => {
  const url = await createDatabase();
  const sources = {
    files: { url, objects: "SELECT 'f' || n % 2 || '/' || n AS key FROM generate_series(1, 5) n" },
  };
  const usage = await diskUsage('files', { settings: { sources } });
  expect(usage).toMatchObject({
    objects: 5,
    bytes: null,
    byPrefix: [{ name: 'f1/', objects: 3 }, { objects: 2 }],
  });
  expect(usage).not.toHaveProperty('uploads');
});

test('after Ctrl-C nothing is left, and what a kill leaves goes with the next run', async () => {
  const dir = tempDir();
  const slowly = [store.url, '--bucket', 'media', '--rows-per-second', '20'];
  const [interrupted, killed] = [du(slowly, dir), du(slowly, dir)];
  const staged = () => readdirSync(dir, { recursive: true }).filter((path) => `${path}`.endsWith('.groups'));
  await eventually(() => expect(staged()).toHaveLength(2));
  interrupted.kill('SIGINT');
  killed.kill('SIGKILL');
  expect(await interrupted).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining('Interrupted'),
  });
  await killed;
  expect(readdirSync(dir)).toHaveLength(1);

  const { stderr } = await du([store.url], dir);
  expect(stderr).toContain("Give --bucket. The source's buckets include media, other.");
  expect(readdirSync(dir)).toEqual([]);
});

test("a bucket's bare name is told how to write it", async () => {
  await expect(diskUsage('photos')).rejects.toThrow('give s3://photos');
});
