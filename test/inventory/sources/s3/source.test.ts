// The S3 source on real MinIO and SeaweedFS, against the keys written and what the aws command lists.

import { writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import {
  CompleteMultipartUploadCommand,
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  PutBucketVersioningCommand,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { execa } from 'execa';
import { parquetReadObjects } from 'hyparquet';
import pMap from 'p-map';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { s3Source } from '../../../../src/inventory/sources/s3/index.js';
import type { S3Env } from '../../../../src/local/index.js';
import { createBucket, createNamespace, eventually, s3Env, tempDir } from '../../../support/index.js';
import { SHAPES } from '../../../support/key-shapes.js';
import { listen } from '../../../support/ports.js';
import { filesUnder, readBytes, reportOf, runInventory } from '../../../support/read-report.js';
import { readBucket, s3Job } from '../../../support/s3-reading.js';
import { folderOrder, startStandIn } from '../../../support/s3-stand-in.js';
import { startSeaweedfs } from '../../../support/seaweedfs.js';
import { ensureTool } from '../../../support/tools.js';

type Store = 'minio' | 'seaweedfs';

const NUMBERED = Array.from({ length: 120 }, (_, i) => `logs/${String(i).padStart(3, '0')}`);
const AWKWARD = ['a b+c%20d', 'a&b<c>"d\'', 'café/é', 'tab\tand\nline', 'ｆ', '😀', '写真/😀 ~=.jpg'];
/** SeaweedFS lists these out of byte order. They come late, when the listing is already parallel. */
const DISORDERED = ['logs/100.d/x', 'logs/100.d.txt', 'logs/100.d-1/x'];

const envs = {} as Record<Store, S3Env>;
let seaweedfs: Awaited<ReturnType<typeof startSeaweedfs>>;
let temporal: Awaited<ReturnType<typeof createNamespace>>;
let aws: string;

beforeAll(async () => {
  [seaweedfs, temporal, aws] = await Promise.all([
    startSeaweedfs(tempDir()),
    createNamespace(),
    ensureTool('aws'),
  ]);
  Object.assign(envs, { minio: s3Env(), seaweedfs: seaweedfs.env });
  const profiles = Object.entries(envs).map(
    ([name, env]) =>
      `[${name}]\naws_access_key_id=${env.AWS_ACCESS_KEY_ID}\naws_secret_access_key=${env.AWS_SECRET_ACCESS_KEY}\n`,
  );
  const file = join(tempDir(), 'credentials');
  writeFileSync(file, profiles.join(''));
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', file);
});
afterAll(() => seaweedfs?.stop());

async function newBucket(store: Store) {
  const endpoint = envs[store].AWS_ENDPOINT_URL;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = envs[store];
  const client = new S3Client({
    endpoint,
    forcePathStyle: true,
    credentials: { accessKeyId, secretAccessKey },
    requestChecksumCalculation: 'WHEN_REQUIRED',
  });
  const Bucket = await createBucket();
  if (store === 'seaweedfs') await client.send(new CreateBucketCommand({ Bucket }));
  const each = (keys: string[], send: (Key: string) => Promise<unknown>) =>
    pMap(keys, send, { concurrency: 8 });
  return {
    name: Bucket,
    client,
    put: (keys: string[], Body = '') =>
      each(keys, (Key) =>
        client.send(new PutObjectCommand({ Bucket, Key, Body, ContentLength: Body.length })),
      ),
    enableVersioning: () =>
      client.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } })),
    remove: (keys: string[]) => each(keys, (Key) => client.send(new DeleteObjectCommand({ Bucket, Key }))),
    // Small pages make a small bucket split many times, and short turns make it resume.
    source: s3Source({ url: 's3://', endpoint, profile: store, pageSize: 3, turnSeconds: 2 }),
    async awsLists(operation: string, ...args: string[]) {
      const command = [
        's3api',
        operation,
        '--bucket',
        Bucket,
        '--endpoint-url',
        endpoint,
        '--output',
        'json',
      ];
      return JSON.parse((await execa(aws, [...command, ...args], { env: envs[store] })).stdout);
    },
  };
}

/** An entry as the aws command prints it, in the terms of a report's row. */
function rowOf(listed: Record<string, string>) {
  return {
    Key: listed.Key,
    Size: listed.Size,
    LastModifiedDate: new Date(listed.LastModified as string),
    ETag: listed.ETag?.replaceAll('"', '') || undefined,
    StorageClass: listed.StorageClass,
  };
}

const CONTENT = ['Size', 'LastModifiedDate', 'ETag', 'StorageClass'] as const;

describe.concurrent.each(['minio', 'seaweedfs'] as const)('%s', (store) => {
  test('current objects are those written, with the values that aws lists', async () => {
    const bucket = await newBucket(store);
    await bucket.put([...NUMBERED, ...AWKWARD]);
    await bucket.put(['sized'], '12345');
    const job = s3Job({ bucket: bucket.name });
    const written = [...NUMBERED, ...AWKWARD, 'sized'];

    const [ours, { Contents }] = await Promise.all([
      readBucket(bucket.source, job, [...CONTENT, 'ObjectOwner']),
      bucket.awsLists('list-objects-v2', '--fetch-owner'),
    ]);
    expect(ours).toMatchObject({ keys: written.toSorted(), restarts: 0 });
    expect(ours.rows).toEqual(
      expect.arrayContaining(Contents.map((listed) => ({ ...rowOf(listed), ObjectOwner: listed.Owner.ID }))),
    );
    expect(await bucket.source.listBuckets()).toContain(bucket.name);

    await bucket.put(DISORDERED);
    expect((await readBucket(bucket.source, job)).keys).toEqual([...written, ...DISORDERED].sort());
    expect((await readBucket(bucket.source, { ...job, prefix: 'logs/0' })).keys).toEqual(
      NUMBERED.slice(0, 100),
    );
  });

  test('a versioned bucket gives the versions that aws lists, or only its current objects', async () => {
    const bucket = await newBucket(store);
    await bucket.put(['from-before-versioning']);
    await bucket.enableVersioning();
    // The walk by which SeaweedFS makes a page reaches some of these only after keys that sort later.
    const late = ['logs.txt', 'logs-1/a', 'logs-1/b', 'logs-1/c', 'logs-1/d', 'logs/050-1'];
    const keys = [...NUMBERED.slice(0, 60), 'a b+c%20d', ...late];
    const deleted = keys.filter((_, i) => i % 7 === 3);
    await bucket.put(keys);
    for (let version = 0; version < 8; version++) await bucket.put(['logs/030']);
    await bucket.remove(deleted);
    const job = s3Job({ bucket: bucket.name });

    const fields = ['VersionId', 'IsLatest', 'IsDeleteMarker', ...CONTENT] as const;
    const [all, current, { Versions, DeleteMarkers }] = await Promise.all([
      readBucket(bucket.source, { ...job, versions: 'all' }, [...fields]),
      readBucket(bucket.source, job),
      bucket.awsLists('list-object-versions'),
    ]);
    const versionOf = (IsDeleteMarker: boolean) => (listed) => ({
      ...rowOf(listed),
      VersionId: listed.VersionId === 'null' ? undefined : listed.VersionId,
      IsLatest: listed.IsLatest,
      IsDeleteMarker,
    });
    expect(all.keys).toEqual(
      ['from-before-versioning', ...keys, ...Array(8).fill('logs/030'), ...deleted].sort(),
    );
    expect(all.rows).toEqual(
      expect.arrayContaining([...Versions.map(versionOf(false)), ...DeleteMarkers.map(versionOf(true))]),
    );
    expect(current.keys).toEqual(
      ['from-before-versioning', ...keys.filter((key) => !deleted.includes(key))].sort(),
    );
  });
});

describe.concurrent('versions that SeaweedFS leaves out of its own pages', () => {
  const allVersions = (bucket: string, prefix = '') => s3Job({ bucket, prefix, versions: 'all' });

  test('are each listed once, wherever pages end, under any prefix and behind a proxy', async ({
    onTestFinished,
  }) => {
    const bucket = await newBucket('seaweedfs');
    const unversioned = ['doc', 'img'];
    const folder = { Bucket: bucket.name, Key: 'pic/', ContentType: 'httpd/unix-directory' };
    await bucket.client.send(new PutObjectCommand({ ...folder, Body: '', ContentLength: 0 }));
    await bucket.put(unversioned);
    await bucket.enableVersioning();
    const rounds = [
      'doc doc-1 img img-1 img-2 img-3 img-4 img.jpg pic pic-1 pic-1/a pic.png pic/a pic/b pic/c z\ufffd',
      'doc img img-1 pic',
      'doc img pic',
      'img pic',
    ].map((keys) => keys.split(' '));
    for (const keys of rounds) await bucket.put(keys);
    await bucket.remove(['img']);
    const written = [folder.Key, ...unversioned, ...rounds.flat(), 'img'].sort();

    const proxy = createServer((incoming, outgoing) => {
      const target = `${envs.seaweedfs.AWS_ENDPOINT_URL}${incoming.url}`;
      request(target, { headers: incoming.headers }, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode as number, { ...reply.headers, server: 'proxy' })),
      ).end();
    });
    const endpoint = `http://${await listen(proxy)}`;
    onTestFinished(() => proxy.close().closeAllConnections());

    const cases = { '': [1, 2, 4, 9], 'img.': [2], 'pic-': [1] };
    for (const [prefix, pageSizes] of Object.entries(cases)) {
      for (const pageSize of pageSizes) {
        const source = s3Source({ url: 's3://', endpoint, profile: 'seaweedfs', pageSize });
        const { keys, rows } = await readBucket(source, allVersions(bucket.name, prefix), ['VersionId']);
        expect(keys, `pages of ${pageSize}`).toEqual(written.filter((key) => key.startsWith(prefix)));
        expect(new Set(rows.map((row) => JSON.stringify(row))).size).toBe(rows.length);
      }
    }
  });

  test('fail the job if it cannot spell their key', async () => {
    const bucket = await newBucket('seaweedfs');
    await bucket.enableVersioning();
    await bucket.put(['a\u0001b']);
    await expect(readBucket(bucket.source, allVersions(bucket.name))).rejects.toThrow(
      /control character.*a\ufffdb/,
    );
  });
});

describe.concurrent('inventory run', () => {
  test('reads one store and delivers to another, and prints both endpoints', async () => {
    const bucket = await newBucket('seaweedfs');
    await bucket.put([...AWKWARD, ...DISORDERED]);
    const flags = {
      source: `s3://${bucket.name}`,
      'source-endpoint': envs.seaweedfs.AWS_ENDPOINT_URL,
      'source-profile': 'seaweedfs',
      to: `s3://${await createBucket()}/reports`,
    };
    const { AWS_SHARED_CREDENTIALS_FILE } = process.env;
    const report = await reportOf(
      runInventory(flags, { env: { ...temporal, ...s3Env(), AWS_SHARED_CREDENTIALS_FILE } }),
    );
    expect(report.keys).toEqual([...AWKWARD, ...DISORDERED].sort());
    for (const env of Object.values(envs)) expect(report.stderr).toContain(env.AWS_ENDPOINT_URL);
  });

  test('delivers into the bucket that it lists, with every field that a listing has, in either format', async () => {
    const bucket = await newBucket('minio');
    await bucket.put(['control\u0001character', 'folder/']);
    const object = { Bucket: bucket.name, Key: 'in-parts' };
    const { UploadId } = await bucket.client.send(new CreateMultipartUploadCommand(object));
    const part = { ...object, UploadId, PartNumber: 1 };
    const { ETag } = await bucket.client.send(new UploadPartCommand({ ...part, Body: 'part' }));
    const MultipartUpload = { Parts: [{ PartNumber: 1, ETag }] };
    await bucket.client.send(new CompleteMultipartUploadCommand({ ...object, UploadId, MultipartUpload }));
    const flags = { source: `s3://${bucket.name}`, to: `s3://${bucket.name}/inventory`, fields: 'all' };
    const options = { env: { ...temporal, ...s3Env() } };
    // This one comes first, while the bucket holds no report.
    const parquetAt = tempDir();
    const inParquet = await runInventory({ ...flags, to: parquetAt, format: 'parquet' }, options);
    expect(inParquet.exitCode, inParquet.stderr).toBe(0);
    const [report, refusal] = await Promise.all([
      reportOf(runInventory(flags, options)),
      runInventory({ ...flags, fields: 'Size,EncryptionStatus' }, options),
    ]);
    expect(report.manifest.fileSchema).toBe(
      'Bucket, Key, Size, LastModifiedDate, ETag, StorageClass, IsMultipartUploaded, ChecksumAlgorithm, ObjectOwner',
    );
    expect(report.rows.map((row) => [row.Key, row.Size, row.IsMultipartUploaded])).toEqual([
      ['control\u0001character', '0', 'false'],
      ['folder/', '0', 'false'],
      ['in-parts', '4', 'true'],
    ]);
    const { files } = JSON.parse(String(await readBytes(JSON.parse(inParquet.stdout).manifest)));
    expect(files).toHaveLength(1);
    const file = new Uint8Array(await readBytes(join(parquetAt, files[0].key))).buffer;
    const spell = (value: unknown) => (value instanceof Date ? value.toISOString() : String(value ?? ''));
    expect((await parquetReadObjects({ file })).map((row) => Object.values(row).map(spell))).toEqual(
      report.rows.map(Object.values),
    );
    expect(refusal.exitCode).not.toBe(0);
    expect(refusal.stderr).toContain('EncryptionStatus');
  });

  test('resumes after kill -9, without listing again what earlier turns listed (stand-in)', async ({
    onTestFinished,
  }) => {
    const keys = SHAPES['deep tree'](12_000);
    const to = tempDir();
    let firstPages = 0;
    const latencyMs = (query: URLSearchParams) => {
      if (isFirstPage(query)) firstPages++;
      return 80;
    };
    const store = await startStandIn({ keys, pageSize: 100, latencyMs });
    onTestFinished(store.stop);
    const options = {
      cwd: directoryWithSource({ turnSeconds: 1 }),
      env: { ...temporal, ...store.env, STOCKTAKE_DATA_DIR: tempDir() },
    };
    const flags = { source: 'store', to, concurrency: 4 };

    const killed = runInventory(flags, options);
    // One turn has time for at most 4 x 13 requests, so by now the first has been recorded.
    await eventually(() => expect(store.requests).toBeGreaterThan(60), 50);
    killed.kill('SIGKILL');
    expect((await killed).signal).toBe('SIGKILL');
    const report = await reportOf(runInventory(flags, options));
    expect(report.stderr).toMatch(/resum/i);
    expect(report.keys).toEqual(Array.from({ length: keys.length }, (_, i) => keys.at(i)).sort());
    expect(firstPages).toBe(1);
  });

  test('disorder found in a later turn voids what was delivered (stand-in)', async ({ onTestFinished }) => {
    const numbered = Array.from({ length: 3000 }, (_, i) => String(i).padStart(4, '0'));
    const keys = [...numbered, '1200d/x', '1200d.txt'].sort(folderOrder);
    const to = tempDir();
    let firstPages = 0;
    // The first turn ends after its first page, which is slow. The second is parallel when it meets the disorder.
    const store = await startStandIn({
      keys,
      compare: folderOrder,
      pageSize: 20,
      latencyMs: (query) => (isFirstPage(query) && ++firstPages === 1 ? 5100 : 0),
    });
    onTestFinished(store.stop);
    const options = { cwd: directoryWithSource({ turnSeconds: 5 }), env: { ...temporal, ...store.env } };

    const report = await reportOf(runInventory({ source: 'store', to }, options));
    expect(report.keys).toEqual(keys.toSorted());
    expect(firstPages).toBe(2);
    const dataFiles = (await filesUnder(to)).filter((file) => file.includes('/data/'));
    expect(dataFiles).toEqual(report.manifest.files.map(({ key }) => key).sort());
  });
});

function directoryWithSource(settings: object): string {
  const dir = tempDir();
  const sources = { store: { url: 's3://bucket', ...settings } };
  writeFileSync(join(dir, 'stocktake.yaml'), JSON.stringify({ sources }));
  return dir;
}

/** Whether a request begins the listing, rather than goes on with it or checks for access. */
function isFirstPage(query: URLSearchParams): boolean {
  return !['continuation-token', 'start-after', 'max-keys'].some((name) => query.has(name));
}
