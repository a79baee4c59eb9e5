import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { openStorage } from '../../src/storage/open.js';
import { createBucket, createNamespace, s3Env, setBucketQuota, tempDir } from '../support/index.js';
import { filesUnder, readBytes, reportOf, runInventory } from '../support/read-report.js';
import { runInProcess } from '../support/run-in-process.js';
import { addBucket, addFilledBucket, createShardedStore, sql, storedKeys } from '../support/sharded-store.js';

const AWS_ROWS = new URL('../../../shared/data/aws-versioned-rows.csv', import.meta.url);
const ACL = {
  version: '2022-11-10',
  status: 'AVAILABLE',
  grants: [{ canonicalId: 'x'.repeat(64), permission: 'READ' }],
};
let store, env, media;

beforeAll(async () => {
  [store, env] = await Promise.all([createShardedStore(2), createNamespace()]);
  env = { ...env, ...s3Env() };
  media = await addFilledBucket(store, 'media', 30_000, 64);
  await addBucket(store, 'empty', 2);
  await sql(
    store.shardUrls[0],
    `INSERT INTO s3db.objects VALUES
       ($1, 'a b+~é/"x".txt', 1, 'v2', true, false, 9007199254740993, '1969-12-31 23:59:59.9999Z', '"abc-2"', 'GLACIER', true,
        'REPLICA', 'SSE-KMS', '2030-01-02 03:04:05.678901Z', 'GOVERNANCE', 'ON', 'ARCHIVE', 'ENABLED', 'SHA256', $2, 'ann');`,
    [await addBucket(store, 'versions', 1), ACL],
  );
  await sql(
    store.shardUrls[0],
    `INSERT INTO s3db.objects (bucket_id, key, key_hash, version_id, is_latest, is_delete_marker, size, e_tag, is_multipart_uploaded)
     VALUES (3, 'gone', 2, 'v9', true, true, 0, 'x', false), (3, 'gone', 2, 'null', false, false, 4, 'y', false),
            (3, '50%_off', 3, NULL, true, false, 1, 'z', false), (3, '50%xoff', 4, NULL, true, false, 1, 'z', false)`,
  );
});

const run = (flags, more = {}) => runInventory({ source: store.url, ...flags }, { env: { ...env, ...more } });

test.concurrent('all 20 columns of all versions are written as AWS writes them', async () => {
  const { manifest, lines } = await reportOf(run({ bucket: 'versions', versions: 'all', fields: 'all' }));
  expect(manifest.fileSchema).toBe(
    'Bucket, Key, VersionId, IsLatest, IsDeleteMarker, Size, LastModifiedDate, ETag, StorageClass, IsMultipartUploaded, ' +
      'ReplicationStatus, EncryptionStatus, ObjectLockRetainUntilDate, ObjectLockMode, ObjectLockLegalHoldStatus, ' +
      'IntelligentTieringAccessTier, BucketKeyStatus, ChecksumAlgorithm, ObjectAccessControlList, ObjectOwner',
  );
  const acl = lines[0].split('","')[18];
  expect(JSON.parse(atob(acl))).toEqual(ACL);
  expect(lines.slice(0, 3)).toEqual([
    '"versions","a%20b%2B%7E%C3%A9/%22x%22.txt","v2","true","false","9007199254740993","1969-12-31T23:59:59.999Z","abc-2",' +
      `"GLACIER","true","REPLICA","SSE-KMS","2030-01-02T03:04:05.678Z","GOVERNANCE","ON","ARCHIVE","ENABLED","SHA256","${acl}","ann"`,
    `"versions","gone","v9","true","true"${',""'.repeat(15)}`,
    `"versions","gone","","false","false","4","","y","","false"${',""'.repeat(10)}`,
  ]);
});

test.concurrent('current versions leave out deleted keys, and a prefix is plain text', async () => {
  const all = await reportOf(run({ bucket: 'versions', fields: 'e_tag, SIZE' }));
  expect(all.manifest.fileSchema).toBe('Bucket, Key, Size, ETag');
  expect(all.keys).toEqual(['50%_off', '50%xoff', 'a b+~é/"x".txt']);
  expect((await reportOf(run({ bucket: 'versions', prefix: '50%_' }))).keys).toEqual(['50%_off']);
});

test.concurrent('rows that AWS delivered are reproduced byte for byte', async ({ skip }) => {
  skip(!existsSync(AWS_ROWS), 'the sample of real rows is not beside this checkout');
  const expected = readFileSync(AWS_ROWS, 'utf8').trimEnd().split('\n');
  const bucket = await addBucket(store, 'dandiarchive', 1);
  for (const line of expected) {
    const [, key, ...values] = JSON.parse(`[${line}]`);
    await sql(
      store.shardUrls[0],
      `INSERT INTO s3db.objects (bucket_id, key_hash, key, version_id, is_latest, is_delete_marker, size, last_modified_date,
         e_tag, is_multipart_uploaded) VALUES ($1, 0, $2, $3, $4, $5, $6, $7, $8, $9)`,
      [bucket, decodeURIComponent(key), ...values.map((value) => value || null)],
    );
  }
  const fields = 'IsMultipartUploaded,ETag,LAST_MODIFIED_DATE,Size';
  expect((await reportOf(run({ bucket: 'dandiarchive', versions: 'all', fields }))).lines.sort()).toEqual(
    expected.sort(),
  );
});

test.concurrent('a report in S3 has the files and the manifest of the format, cut at the size limit', async () => {
  const [bucket, staging] = await Promise.all([createBucket(), createBucket()]);
  const flags = { bucket: 'media', to: `s3://${bucket}/inv/`, id: 'daily', 'file-size': 0.2 };
  const { manifest, keys, result } = await reportOf(run(flags, { STOCKTAKE_STAGING: `s3://${staging}` }));
  expect(keys).toEqual(await storedKeys(store, media));

  const folder = basename(dirname(result.manifest));
  expect(Object.entries(manifest).slice(0, -1)).toEqual([
    ['sourceBucket', 'media'],
    ['destinationBucket', `arn:aws:s3:::${bucket}`],
    ['version', '2016-11-30'],
    ['creationTimestamp', String(Date.parse(folder.replace(/-(\d\d)Z/, ':$1Z')))],
    ['fileFormat', 'CSV'],
    ['fileSchema', 'Bucket, Key, Size, LastModifiedDate, ETag, StorageClass'],
  ]);
  expect(manifest.files.length).toBeGreaterThan(4);
  for (const { key, size } of manifest.files) {
    expect(key).toMatch(/^inv\/media\/daily\/data\/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.csv\.gz$/);
    expect(size).toBeLessThan(0.2 * 2 ** 20 * 1.6);
  }
  const symlink = `inv/media/daily/hive/dt=${folder.replace('T', '-').slice(0, -1)}/symlink.txt`;
  const beside = ['manifest.checksum', 'manifest.json', 'stocktake.json'].map(
    (name) => `inv/media/daily/${folder}/${name}`,
  );
  const dataKeys = manifest.files.map(({ key }) => key);
  expect(await filesUnder(`s3://${bucket}`)).toEqual([...beside, ...dataKeys, symlink].sort());
  expect(String(await readBytes(`s3://${bucket}/${symlink}`))).toBe(
    dataKeys.map((key) => `s3://${bucket}/${key}`).join('\n'),
  );
  expect(await filesUnder(`s3://${staging}`)).toEqual([]);
});

test.concurrent('an empty bucket has no files, a report is never overwritten, and its id keeps its scope', async () => {
  const flags = { bucket: 'empty', to: tempDir() };
  const first = await reportOf(run(flags));
  const second = await reportOf(run(flags));
  expect(first.manifest.files).toEqual([]);
  expect(second.result.manifest > first.result.manifest).toBe(true);
  // A damaged record is passed over for the one before it.
  writeFileSync(join(dirname(second.result.manifest), 'stocktake.json'), '{}');
  expect(await run({ ...flags, prefix: 'logs/' })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('have prefix "", not "logs/". Give this report another id'),
  });
});

test.concurrent('over quota, the job fails with that cause and takes back what it delivered', async () => {
  const [bucket, dataDir] = [await createBucket(), tempDir()];
  // MinIO refuses any one object above the quota. The first shard's file is below it, so one is delivered.
  const lopsided = await createShardedStore(2);
  await addFilledBucket(lopsided, 'media', 8000, 2);
  await sql(lopsided.shardUrls[0], 'DELETE FROM s3db.objects WHERE key_hash % 100 > 0');
  await setBucketQuota(bucket, 50_000);
  const flags = { source: lopsided.url, bucket: 'media', to: `s3://${bucket}`, concurrency: 1 };
  const { exitCode, stdout, stderr } = await run(flags, { STOCKTAKE_DATA_DIR: dataDir });
  expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: '' });
  expect(stderr).toMatch(/error: .*quota/);
  expect(await filesUnder(`s3://${bucket}`)).toEqual([]);
  expect(await filesUnder(join(dataDir, 'staging'))).toEqual([]);
});

test.concurrent('a new report never takes a freed folder before the newest', async () => {
  const destination = { url: tempDir() };
  const next = async () =>
    (await runInProcess({ url: store.url }, { bucket: 'empty', destination })).manifest;
  const [first, , third] = [await next(), await next(), await next()];
  rmSync(dirname(first), { recursive: true });
  expect((await next()) > third).toBe(true);
});

test.concurrent('no manifest is written once a delivered file has gone from S3', async () => {
  const destination = { url: `s3://${await createBucket()}` };
  const storage = await openStorage(destination);
  const removeAll = async () => storage.remove(await storage.list(''));
  await expect(
    runInProcess({ url: store.url }, { bucket: 'versions', destination }, removeAll),
  ).rejects.toThrow('is not there');
  expect(await storage.list('')).toEqual([]);
});
